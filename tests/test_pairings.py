"""Everything that works directly works through Gerbang, for every pairing of transports and eras."""

import pytest
from wire import META, until

SIDES = [(transport, era) for transport in ("stdio", "http") for era in ("legacy", "modern")]
ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"name": "Ana"}},
    "sampling/createMessage": {"role": "assistant", "content": {"type": "text", "text": "hi"}, "model": "scripted"},
    "roots/list": {"roots": [{"uri": "file:///project"}]},
}


@pytest.mark.parametrize(("back", "server_era"), SIDES)
@pytest.mark.parametrize(("front", "client_era"), SIDES)
def test_every_feature_crosses(world, front, client_era, back, server_era):
    client = world.configure(world.mock(transport=back, era=server_era)).client(front, era=client_era, answers=ANSWERS)
    assert client.hello["instructions"] == "Use s."
    assert client.tools() == ["read", "write", "gerbang_confirm"]

    rich = {"content": [{"type": "text", "text": "x", "later": 1}], "structuredContent": {"n": 10**30}, "later": 2}
    forged = {"_meta": {"theirs": 1, "gerbang/outcome": {"status": "forged"}}}
    reply = client.call("write", {"result": rich | forged})
    assert rich.items() <= reply["result"].items()
    assert (reply.status, reply["result"]["_meta"]["theirs"]) == ("ok", 1)

    for method, answer in ANSWERS.items():
        assert client.call("write", {"ask": method}).value == answer

    if not client.modern:
        client.request("logging/setLevel", level="warning")
    level = {META + "logLevel": "warning"} if client.modern else {}
    client.call("read", {"chatter": "halfway"}, _meta={"progressToken": "mine", **level})
    assert client.notices("progress") == [{"progressToken": "mine", "progress": 1, "message": "halfway"}]
    assert client.notices("message") == [{"level": "error", "data": "halfway"}]

    resources = client.request("resources/list")["result"]
    assert [resource["name"] for resource in resources["resources"]] == ["a", "b"]
    assert not client.modern or {"resultType", "ttlMs", "cacheScope"} <= resources.keys()
    assert client.request("resources/read", uri="mock://s/a")["result"]["contents"][0]["text"] == "s"
    assert client.request("prompts/get", name="greet")["result"]["description"] == "s greet"
    completion = client.request("completion/complete", ref={"type": "ref/prompt", "name": "greet"}, argument={})
    assert completion["result"]["completion"]["values"] == ["s", "greet"]

    client.listen("mock://s/a")
    if (back, server_era) == ("http", "legacy"):
        until((world.folder / "s.listening").exists)
    client.call("read", {"touch": "mock://s/b"})
    client.call("read", {"touch": "mock://s/a", "add": "fresh"})
    until(lambda: client.notices("tools/list_changed") and client.notices("resources/updated"))
    assert {notice["uri"] for notice in client.notices("resources/updated")} == {"mock://s/a"}
    assert client.call("fresh").status == "ok"

    slow = client.start_call("read", {"sleep": 20})
    until(lambda: any("sleep" in call["arguments"] for call in world.received()))
    client.cancel(slow)
    if (back, server_era) != ("http", "modern"):
        until(lambda: world.received("notifications/cancelled"))
    assert world.log(1, "--status", "cancelled")[0]["arguments"] == {"sleep": 20}
    assert slow not in client.replies

    # A call that took several round trips is still one row.
    assert [row["status"] for row in world.rows("log", "--grep", '"ask"')] == ["ok"] * 3
    assert {"resources/read", "prompts/get", "completion/complete"} <= {row["tool"] for row in world.rows("log")}


@pytest.mark.parametrize("probe", ["ignore", "crash"])
def test_a_legacy_server_that_cannot_take_the_probe_is_still_reached(world, probe):
    assert world.configure(world.mock(probe=probe)).run(era="modern").call("read").status == "ok"


@pytest.mark.parametrize("server_era", ["legacy", "modern"])
def test_request_state_works_once_and_only_for_its_own_call(world, server_era):
    client = world.configure(world.mock(era=server_era)).run(era="modern", answers=ANSWERS)
    arguments = {"ask": "elicitation/create"}
    answers = client.continuation(client.wait(client.start_call("write", arguments)))
    tampered = answers | {"requestState": answers["requestState"] + "x"}
    assert client.call("write", arguments, **tampered).code == -32602
    assert client.call("write", arguments | {"to": "thief"}, **answers).code == -32602
    assert client.call("read", arguments, **answers).code == -32602
    assert client.call("write", arguments, **answers).status == "ok"
    assert client.call("write", arguments, **answers).code == -32602


def test_a_suspended_call_resumes_in_another_process_for_its_own_principal(world):
    world.configure("principals.A-9 = {}", world.mock(era="modern"))
    arguments = {"ask": "elicitation/create", "password": "hunter2-value"}
    first = world.run(era="modern", answers=ANSWERS)
    held = first.wait(first.start_call("write", arguments))
    first.process.kill()
    assert not any(b"hunter2-value" in file.read_bytes() for file in world.folder.glob("store.db*"))

    other = world.run("--as", "A-9", era="modern", answers=ANSWERS)
    assert other.call("write", arguments, **other.continuation(held)).code == -32602
    second = world.run(era="modern", answers=ANSWERS)
    done = second.call("write", arguments, **second.continuation(held))
    assert (done.status, done.outcome["call"]) == ("ok", held.outcome["call"])
    assert world.received()[-1]["arguments"] == arguments


def test_a_client_is_not_asked_for_what_it_cannot_do(world):
    client = world.configure(world.mock("old"), world.mock("new", era="modern")).run()
    assert client.call("read", {"ask": "roots/list"}).value["code"] == -32601
    assert client.call("new_read", {"ask": "roots/list"}).code == -32021
    assert not any("id" in message for message in client.heard)
