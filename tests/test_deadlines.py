"""A slow or dead tool degrades, and blocks nothing."""

import time

from wire import until

QUICK = "tools.'*'.timeout = '300ms'"


def test_a_slow_read_is_cancelled_and_a_slow_write_is_left_to_finish(world):
    client = world.configure(world.mock(), QUICK).run()
    write = client.call("write", {"sleep": 1})
    assert (write.status, write.outcome["fallback"], write["result"]["isError"]) == ("timeout", True, True)
    assert "structuredContent" not in write["result"]
    until(lambda: world.rows("log")[0]["late"] == "ok")
    assert world.received("notifications/cancelled") == []
    assert client.call("read", {"sleep": 20}).status == "timeout"
    until(lambda: world.received("notifications/cancelled"))
    slow = client.request("resources/read", uri="mock://s/slow")
    assert slow["error"]["data"]["gerbang/outcome"]["status"] == "timeout"


def test_the_wait_for_a_person_is_not_charged_to_the_tool(world):
    def think():
        time.sleep(2)
        return {"action": "decline"}

    world.configure(world.mock(), "tools.'*'.timeout = '1s'")
    for era in ("legacy", "modern"):
        client = world.run(era=era, answers={"elicitation/create": think})
        assert client.call("read", {"ask": "elicitation/create"}).value == {"action": "decline"}


def test_a_fallback_value_is_a_success_for_a_read_and_never_for_a_write(world):
    client = world.configure(world.mock(), "tools.'*' = { timeout = '300ms', fallback.value = { rate = 1 } }").run()
    read = client.call("read", {"sleep": 20})
    assert (read.status, read.outcome["fallback"], read["result"]["structuredContent"]) == (
        "timeout",
        True,
        {"rate": 1},
    )
    assert not read["result"].get("isError")
    assert client.call("write", {"sleep": 20})["result"]["isError"]


def test_a_fallback_tool_passes_the_wall_and_stands_in_for_a_write_only_if_it_was_not_sent(world):
    spare = "fallback = { tool = 'spare_write', args = { sleep = 0 } }"
    dead = f"[servers.dead]\ncommand = ['false']\ntools.post.{spare}"
    limited = "prefix = 'spare'\ntools.write.args.n.maximum = 5"
    client = world.configure(world.mock(), QUICK, f"tools.write.{spare}", dead, world.mock("spare"), limited).run()
    assert client.call("write", {"sleep": 20})["result"]["isError"]
    assert client.call("post", {"n": 6})["result"]["isError"]
    assert world.received(server="spare") == []

    served = client.call("post", {"n": 5})
    assert (served.status, served.outcome["fallback"]) == ("unavailable", True)
    assert served.value["arguments"] == {"n": 5, "sleep": 0}
    first, second = world.log(5)[-2:]
    assert (first["detail"]["fallback"], second["detail"]["origins"]) == (second["call"], {"/sleep": "config"})


def test_calls_past_the_limit_are_refused_and_other_servers_go_on(world):
    client = world.configure("limits.calls_in_flight = 2", world.mock(), world.mock("other")).run()
    for _ in range(2):
        client.start_call("read", {"sleep": 20})
    until(lambda: len(world.received()) == 2)
    assert [client.call(name).status for name in ("read", "other_read")] == ["over_budget", "ok"]


def test_a_server_that_stops_reading_holds_a_bounded_amount(world):
    client = world.configure(
        "limits.message = '1MiB'", world.mock(), "tools.'*'.timeout = '1h'", world.mock("other")
    ).run()
    client.start_call("read", {"freeze": True})
    until(world.received)
    sent = [client.start_call("read", {"pad": "x" * 900_000}) for _ in range(12)]
    assert {client.wait(number).status for number in sent[4:]} == {"over_budget"}
    assert client.call("other_read").status == "ok"


def test_a_client_that_stops_reading_stops_being_read_and_loses_nothing(world):
    client = world.configure(world.mock()).run()
    client.reading.clear()
    sent = [client.start_call("read", {"size": 500_000}) for _ in range(40)]
    world.log(1)
    time.sleep(1)
    assert len(world.rows("log")) < 20
    client.reading.set()
    assert {len(client.wait(number).text) for number in sent} == {500_000}


def test_observe_blocks_nothing_and_logs_what_standard_would_do(world):
    settings = "allow = ['read']\ntools.read = { timeout = '100ms', args.n.maximum = 1 }"
    client = world.configure("profile = 'observe'", world.mock(), settings).run()
    calls = [("read", {"n": 2}), ("write", {}), ("read", {"sleep": 0.5})]
    assert [client.call(*call).status for call in calls] == ["ok"] * 3
    assert [row["detail"]["would"]["status"] for row in world.log(3, "--failed")] == ["invalid", "denied", "timeout"]
