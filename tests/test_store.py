"""A store in trouble runs no write and says why, and a store in good health holds no secret."""

import resource
import sqlite3

import pytest
from wire import until


def test_a_write_is_in_the_log_before_it_is_sent(world):
    client = world.configure(world.mock()).run()
    client.start_call("write", {"sleep": 20})
    until(world.received)
    client.process.kill()
    assert [row["status"] for row in world.rows("log")] == ["running"]


def test_a_locked_store_runs_no_write_and_loses_no_read(world):
    client = world.configure(world.mock()).run()
    client.call("write")
    lock = sqlite3.connect(world.folder / "store.db")
    lock.execute("begin immediate")
    assert client.call("read").status == "ok"
    refused = client.call("write", {"n": 2})
    assert refused.status == "unavailable" and "locked" in refused.text and len(world.received()) == 2
    until(lambda: "is locked by another program" in world.stderr)
    lock.rollback()
    assert [row["status"] for row in world.log(3)] == ["ok", "ok", "unavailable"]
    assert (client.call("write", {"n": 2}).fate, world.effects()) == ("ok", [{}, {"n": 2}])


def test_a_store_that_cannot_grow_runs_no_write(world):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    client = world.configure(world.mock()).run(spawn={"preexec_fn": limit_file_size, "restore_signals": False})
    refused = client.call("write", {"pad": "x" * 1_040_000})
    assert refused.status == "unavailable" and "store" in refused.text and world.received() == []
    until(lambda: "free space" in world.stderr)
    assert client.call("read").status == "ok"


def test_a_file_that_is_no_store_is_left_alone(world):
    store = world.configure(world.mock()).folder / "store.db"
    store.write_text("my notes " * 100)
    done = world.cli("run")
    assert done.returncode == 1 and "store.db is damaged" in done.stderr and store.read_text() == "my notes " * 100


def test_a_store_that_fills_up_loses_no_claim(world):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    client = world.guard("tools.write.once = '24h'").run(
        spawn={"preexec_fn": limit_file_size, "restore_signals": False}
    )
    calls = [{"n": n, "size": 60_000} for n in range(100)]
    sent = next(n for n, arguments in enumerate(calls) if client.call("write", arguments).status == "unavailable")
    assert sent > 0 and world.effects() == calls[:sent]
    client.process.kill()
    client = world.run()
    # A result that found no room is lost, and its claim is not.
    assert {client.call("write", arguments).fate for arguments in calls[:sent]} <= {"replayed", "unknown"}
    assert (client.call("write", calls[sent]).fate, world.effects()) == ("ok", calls[: sent + 1])


def test_a_result_that_arrives_while_the_store_is_locked_is_delivered_and_not_run_again(world):
    client = world.guard().run()
    world.steer(stall=True)
    number = client.start_call("write")
    until(world.effects)
    lock = sqlite3.connect(world.folder / "store.db")
    lock.execute("begin immediate")
    world.steer()
    assert client.wait(number).fate == "ok"
    lock.rollback()
    world.log(1, "--status", "ok")
    assert (client.call("write").fate, world.effects()) == ("replayed", [{}])


def test_damage_to_the_ledger_runs_no_write(world):
    assert world.guard().cli("call", "write").returncode == 0
    store = sqlite3.connect(world.folder / "store.db")
    store.execute("pragma wal_checkpoint(truncate)")
    ((size,),) = store.execute("pragma page_size")
    pages = store.execute("select rootpage from sqlite_master where tbl_name = 'claims' and rootpage").fetchall()
    store.close()
    with (world.folder / "store.db").open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * size)
            file.write(b"\xa5" * size)
    for arguments in ("{}", '{"n": 1}'):
        done = world.cli("call", "write", arguments)
        assert done.returncode == 1 and "is damaged" in done.stdout + done.stderr
    assert world.effects() == [{}]


@pytest.mark.parametrize("key", [None, "short"])
def test_a_lost_key_does_not_forget_what_has_run(world, key):
    assert world.guard(top="key_file = 'key'").cli("call", "write").returncode == 0
    (world.folder / "key").write_text(key) if key else (world.folder / "key").unlink()
    done = world.cli("call", "write")
    assert (done.returncode, world.effects()) == (1, [{}]) and "key_file" in done.stderr


@pytest.mark.parametrize("stream", ["stderr", "stdout"])
@pytest.mark.parametrize("ending", [{}, {"exit": True}], ids=["answers", "dies"])
def test_a_secret_that_a_server_prints_is_neither_stored_nor_passed_on(world, stream, ending):
    client = world.guard().run()
    reply = client.call("write", {"password": "hunter2-value", "mark": "seen-it", "print": stream} | ending)
    assert reply.status == ("unknown" if ending else "ok")
    until(lambda: "seen-it" in world.stderr)
    client.close()
    assert b"hunter2-value" not in world.stored() and "hunter2-value" not in world.stderr
