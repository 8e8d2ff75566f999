"""`hosts`, `within` and `sql` from outside. There is no model: every call is scripted. The mock opens no path and
loads no URL, and the only database is SQLite in memory."""

import itertools
import json
import sqlite3
from contextlib import closing, suppress

import pytest
from conftest import HERE
from office import ASKS, is_exposed, office, question_of, sent, tools
from wire import Chat

WITHIN, SQL = "args.path.within = ['work']", "args.sql.sql = 'read-only'"
SCHEMA = """
create table t (id integer primary key, name text, price real, day text, doc text);
insert into t values (1, 'a_b', 2.5, '2030-01-02', '{"tags": [1, 2]}'), (2, 'it''s', null, '2030-02-03', '{}');
"""
HONEST = [
    "select strftime('%Y-%m', day) as month, round(total(price), 2) from t group by 1 having count(*) > 0;",
    "with recursive n(i) as (values (1) union all select i + 1 from n where i < 5) select group_concat(i, ';') from n",
    "select lag(price) over w, count(*) filter (where price notnull) over w from t window w as (order by day)",
    "select t.id, e.value, doc ->> '$.tags[0]' from t, json_each(doc, '$.tags') e",
    "select [name], `price`, \"day\" from t where name glob 'a*' and price is not 3 order by name collate nocase",
    r"select * from t where name like 'a\_%' escape '\' or name == 'it''s' limit 0, 5",
    "-- rows to delete; none\r\nSELECT 'drop table t; --', iif(price > 1, 'x', null) FROM t /* update */",
    "select name, type from pragma_table_info('t') union select name, sql from sqlite_master",
    "select cast(price as integer), x'00', 0x1f, 1e3 from t natural join t u where (t.id, 1) in (select 1, 1)",
    "explain query plan select * from t where id between 1 and 2",
]
# Each opens something in at least one database.
OPENERS = ["'\\'", "'\\''", '"\\"', "$$", "$a(')", "@a(/*)", "['] ", "`'`", "1 --1", "1 #", "1 /* /* */", "E'\\'", "1"]
CLOSERS = ["", "-- '", '-- "', "-- $$", "-- */", "-- ')", "-- ']", "\n"]
WRITES = [
    "select {}; delete from t; {}",
    "select 1 as {}; drop table t; {}",
    "with x as (select {}) update t set price = 0 {}) select 1",
    "with x as (select 1 as {}) replace into t (id) values (1) {}) select 1",
    "select {}, writefile(1, 2) {}",
    "select {}; pragma user_version = 1; {}",
    "select {} {}",
]


@pytest.fixture
def work(world):
    work = world.folder / "work"
    (work / "deep/er").mkdir(parents=True)
    (world.folder / "away").mkdir()
    links = {"out": "../away", "dangling": "../new", "in": "deep/er", "loop": "loop", "café": "../away"}
    for name, target in (links | {"../away/back": "../work/deep", "../current": "work"}).items():
        (work / name).symlink_to(target)
    return work


def refused(client, name, values):
    """Those of an argument's values that get a fault."""
    batches = [values[start : start + 50] for start in range(0, len(values), 50)]
    faults = [(batch, client.call("diary", {name: batch}).outcome.get("faults", [])) for batch in batches]
    assert {fault["kind"] for _, found in faults for fault in found} <= {"within", "sql"}
    return [batch[int(fault["path"].split("/")[-1])] for batch, found in faults for fault in found]


def changes_sqlite(sql):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        before, files = database.serialize(), []
        database.create_function("writefile", 2, lambda *arguments: files.append(arguments))
        with suppress(sqlite3.Error):
            database.executescript(sql)
        return bool(files) or database.serialize() != before


def test_what_sqlite_answers_passes_and_what_changes_it_does_not(world):
    client = office(world, diary=SQL).run()
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA + "pragma query_only = true")
        assert all(database.execute(sql).fetchall() for sql in HONEST)
    assert client.call("diary", {"sql": HONEST}).outcome.get("faults") is None
    assert sent(world, "diary") == [{"sql": HONEST}]
    texts = [write.format(*parts) for write, *parts in itertools.product(WRITES, OPENERS, CLOSERS)]
    harmful, stopped = set(filter(changes_sqlite, texts)), set(refused(client, "sql", texts))
    assert (harmful - stopped, len(harmful) > 100, len(texts) > len(stopped)) == (set(), True, True)


def test_a_path_is_judged_by_its_worst_reading(world, work):
    client = office(world, diary="args.path.within = ['current']").run()
    inside = ["", "/new/file", "/in/a", "/deep/../a", "/100%.txt", "/$id.tsx", "/a b", "//a/"]
    outside = ["/..", "2/a", "/out", "/out/new", "/dangling", "/loop/a", "/out/../a", "/in/../../a", "/cafe\u0301/a"]
    outside += ["/%2e%2e/a", "/..\\a", "/.. ", "/..\0/work/a", "/new/../out/a", "/" + "a/" * 3000]
    good = [f"{work}{end}" for end in inside] + ["work/a", f"{world.folder}/current", f"{world.folder}/away/back/a"]
    bad = [f"{work}{end}" for end in outside] + ["", "a", "~/work/a", f"file://{work}/a", f"{world.folder}/away/back"]
    bad += ["/proc/self/cwd/work/a"]
    assert refused(client, "path", good + bad) == bad
    reply = client.call("diary", {"path": f"{work}/out/a"})
    assert (reply.status, reply.rule, "away" in reply.text) == ("invalid", "args.path", False)
    assert f"`path`: expected an absolute path within {world.folder}/current" in reply.text
    assert (client.call("diary", {"path": good}).status, sent(world, "diary")) == ("ok", [{"path": good}])


def test_a_relative_path_must_be_plain_and_inside_from_wherever_it_may_start(world, work):
    client = office(world, server="cwd = 'work'", diary=WITHIN).run()
    bad = ["../a", "~", "~root/a", "$HOME/a", "file:///a", "FILE:/a", "https://a.example/", "--out=/a", '["/a"]', " /a"]
    assert refused(client, "path", ["a", ".", "deep/a", f"file://{work}/a", *bad]) == bad
    command = json.dumps([*world.mock_command(tools=tools("diary")), "../away"])
    started_on = f"[servers.s]\ncommand = {command}\ncwd = 'work'\n"
    for server in (started_on, world.mock(transport="http", tools=tools("diary"))):
        client = world.configure(server, f"tools.diary = {{ effect = 'read', {WITHIN} }}").run()
        assert refused(client, "path", ["a", f"{work}/a"]) == ["a"]


def test_the_real_filesystem_server_is_kept_to_a_part_of_its_folder(world, work):
    (world.folder / "away/secret").write_text("made up")
    command = json.dumps(
        ["node", str(HERE / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), "."]
    )
    for limit, status in [("", "ok"), (f"tools.'*'.{WITHIN}", "invalid")]:
        client = world.configure(f"[servers.files]\ncommand = {command}", limit).run()
        assert client.call("write_file", {"path": f"{work}/in/{status}", "content": "a"}).status != "invalid"
        assert client.call("read_text_file", {"path": f"{work}/out/secret"}).status == status


def test_a_path_is_checked_again_after_a_wait_or_a_confirm(world, work):
    client = office(world, wait="20s", lend=f"gate = 'ask', {WITHIN}", note=f"gate = 'confirm', {WITHIN}").run()
    arguments = {"path": f"{work}/later/a"}
    held, waiting = client.call("note", arguments), client.start_call("lend", arguments)
    question = world.question()
    (work / "later").symlink_to("../away")
    assert (held.status, world.cli("approve", question["call"]).returncode) == ("needs_confirmation", 0)
    assert (client.wait(waiting).status, client.confirm(held).status, world.received()) == ("invalid", "invalid", [])


def test_a_folder_that_becomes_a_link_widens_nothing(world, work):
    client = office(world, diary=WITHIN).run()
    assert refused(client, "path", [f"{work}/a"]) == []
    work.rename(world.folder / "moved")
    work.symlink_to("away")
    assert refused(client, "path", [f"{work}/a"]) == [f"{work}/a"]


def test_a_fallback_meets_its_own_limits(world, work):
    client = office(world, clock="timeout = '100ms', fallback.tool = 'diary'", diary=WITHIN).run()
    world.steer(stall="clock")
    assert "`diary` ended as invalid" in client.call("clock", {"path": f"{work}/out/a"}).text
    assert "isError" not in client.call("clock", {"path": f"{work}/a"})["result"]
    assert sent(world, "diary") == [{"path": f"{work}/a"}]


def test_observe_only_notes_each_check(world, work):
    client = office(world, "profile = 'observe'", diary=f"{WITHIN}, {SQL}, args.url.hosts = 'ok.example'").run()
    calls = [{"path": f"{work}/out/a"}, {"sql": "drop table t"}, {"url": "https://bad.example/"}]
    assert ([client.call("diary", it).status for it in calls], sent(world, "diary")) == (["ok"] * 3, calls)
    assert [row["detail"]["would"]["rule"] for row in world.log(3)] == ["args.path", "args.sql", "args.url"]


def test_an_argument_with_within_is_a_path_for_the_flow(world, work):
    save = "effect = 'write', targets = 'path', args.path.within = '.', args.'job.path'.within = '.'"
    chat = Chat(office(world, "flow.known = './work'", save=save).run())
    own = str(world.folder / "store.db")
    assert {chat.call("save", path=own).rule, chat.call("save", job=json.dumps({"path": own})).rule} == {"own files"}
    assert is_exposed(chat.read("inbox"))
    assert [chat.call("save", path=f"{work}/{name}").status for name in ("a", "out/a", ".envrc")] == ["ok", ASKS, ASKS]


def test_the_fetch_preset_asks_before_an_address_that_is_not_public(world):
    server = world.mock(tools=tools("fetch"))
    client = world.configure("approvals.wait = '0s'\nflow.known = 'localhost:3000'", server, "preset = 'fetch'").run()
    free, inner = ["https://news.example/", "http://localhost:3000/a"], "http://127.0.0.1:3001/a"
    assert [Chat(client).call("fetch", url=url).status for url in free] == ["ok", "ok"]
    asked, unread = (Chat(client).call("fetch", url=url) for url in (inner, "http://0x7f.1/"))
    assert {(reply.status, reply.rule) for reply in (asked, unread)} == {(ASKS, "address")}
    assert "is not on the public internet" in json.dumps(question_of(world, asked))
    assert [call["url"] for call in sent(world, "fetch")] == free
    world.cli("approve", "--remember", asked.id)
    assert [Chat(client).call("fetch", url=url).status for url in (inner, inner, inner + "b")] == ["ok", "ok", ASKS]
    world.cli("forget", inner)
    assert Chat(client).call("fetch", url=inner, again=True).status == ASKS
