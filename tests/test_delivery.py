"""A result that did not reach its caller answers the retry.

These use an unlabelled tool, so nothing but non-delivery makes the same call a duplicate.
"""

import asyncio
import json
import socket

import pytest
from wire import META, MODERN, Reply, until

POST = {"text": "hello"}
SIDES = [(front, era) for front in ("stdio", "http") for era in ("legacy", "modern")]


def start_stalled(world, client):
    world.steer(stall="plain")
    number = client.start_call("plain", POST)
    until(world.effects)
    return number


def finish(world):
    world.steer()
    until(lambda: any("ok" in (row["status"], row["late"]) for row in world.rows("log", "--tool", "plain")))


def assert_replayed_once(world, client):
    assert (client.call("plain", POST).fate, world.effects()) == ("replayed", [POST])
    assert (client.call("plain", POST).fate, world.effects()) == ("ok", [POST, POST])


def member(number, name):
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": name, "arguments": POST}}


@pytest.mark.parametrize(("front", "era"), SIDES)
def test_delivery_is_noted_before_the_next_call_is_judged(world, front, era):
    client = world.guard().client(front, era=era)
    assert [client.call("plain", POST).fate for _ in range(10)] == ["ok"] * 10
    assert len(world.effects()) == 10


@pytest.mark.parametrize(("front", "era"), SIDES)
def test_a_cancelled_write_is_left_running(world, front, era):
    client = world.guard().client(front, era=era)
    client.cancel(start_stalled(world, client))
    world.log(1, "--status", "cancelled")
    finish(world)
    assert_replayed_once(world, client)
    assert world.received("notifications/cancelled") == []


@pytest.mark.parametrize(("front", "era"), [side for side in SIDES if side != ("http", "modern")])
def test_a_cancel_that_crosses_the_answer(world, front, era):
    client = world.guard().client(front, era=era)
    number = client.start_call("plain", POST)
    assert client.wait(number).fate == "ok"
    if front == "stdio":
        client.cancel(number)
    else:
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}
        assert client.open("POST", cancel).getresponse().status == 202
    assert_replayed_once(world, client)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_an_http_client_that_hangs_up(world, era):
    client = world.guard().client("http", era=era)
    client.sockets[start_stalled(world, client)].shutdown(socket.SHUT_RDWR)
    assert client.call("read").status == "ok"
    finish(world)
    assert_replayed_once(world, client)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_an_http_client_that_hangs_up_with_the_answer_unread(world, era):
    client, request = world.guard().client("http", era=era), member(101, "plain")
    if client.modern:
        request["params"]["_meta"] = {META + "protocolVersion": MODERN, META + "clientCapabilities": {}}
    connection = client.open("POST", request)
    until(lambda: b"gerbang/outcome" in connection.sock.recv(65536, socket.MSG_PEEK))
    connection.close()
    assert client.call("read").status == "ok"
    assert_replayed_once(world, client)


def test_a_stdio_client_that_stops_listening(world):
    client = world.guard().run()
    client.reading.clear()
    # The reader is inside one last read, which this ends.
    client.start("ping")
    start_stalled(world, client)
    client.process.stdout.close()
    finish(world)
    assert_replayed_once(world, world.run())


def test_a_missed_result_of_a_repeatable_tool_outlasts_other_writes(world):
    client = world.guard("tools.plain = { effect = 'write', repeatable = true }").run()
    client.cancel(start_stalled(world, client))
    world.log(1, "--status", "cancelled")
    finish(world)
    assert [client.call(name, POST).fate for name in ("write", "plain", "plain")] == ["ok", "replayed", "ok"]


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_twins_in_a_batch_run_once_and_the_batch_delivers(world, front):
    client = world.guard().client(front, version="2025-03-26")
    client.send([member(101, "plain"), member(102, "plain")])
    assert sorted(Reply(reply).fate for reply in client.wait("batch")) == ["ok", "replayed"]
    assert (client.call("plain", POST).fate, len(world.effects())) == ("ok", 2)


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_a_result_that_waits_for_the_rest_of_its_batch_is_not_delivered(world, front):
    client = world.guard().client(front, version="2025-03-26")
    world.steer(stall="read")
    client.send([member(101, "plain"), member(102, "read")])
    world.log(1, "--status", "ok")
    assert "batch" not in client.replies
    assert_replayed_once(world, client)


def test_the_openai_agents_client_gives_up_on_a_slow_write_and_its_retry_is_replayed(world):
    """It gives up after 5 s, and retries a second later. There is no model."""
    import agents.mcp

    agents.set_tracing_disabled(True)
    slow, wire = {"sleep": 8}, world.folder / "requests"
    tapped = ["-c", 'tee "$0" | "$@"', str(wire), *world.guard().command("run")]

    async def use():
        params = {"command": "sh", "args": tapped, "env": world.env}
        async with agents.mcp.MCPServerStdio(params, max_retry_attempts=2) as server:
            assert server.client_session_timeout_seconds == 5
            await server.list_tools()
            return await server.call_tool("plain", slow)

    reply = Reply(result=asyncio.run(use()).model_dump(mode="json", by_alias=True))
    assert (reply.fate, bool(reply["result"].get("isError"))) == ("replayed", False)
    assert json.loads(reply.text.splitlines()[0])["arguments"] == slow
    methods = [json.loads(line).get("method") for line in wire.read_text().splitlines()]
    assert (methods.count("tools/call"), world.effects()) == (2, [slow])
