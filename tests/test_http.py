"""`gerbang serve`: who may call, as whom, and who hears what."""

import json

from conftest import is_alive
from wire import META, HttpClient, until

KEYS = "principals = { A-9.key = 'key-of-nine', A-13.key = 'key-of-thirteen' }"
NINE, THIRTEEN = ({"authorization": f"Bearer key-of-{name}"} for name in ("nine", "thirteen"))
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {}}
ACCEPT = {"elicitation/create": {"action": "accept"}}


def status(client, message=PING, method="POST", **headers):
    return client.open(method, message, **headers).getresponse().status


def test_without_keys_only_this_machine_is_served(world):
    client = world.configure("serve.origins = ['https://app.example']", world.mock()).client("http")
    assert [status(client, origin=origin) for origin in ("http://localhost:3000", "https://app.example")] == [200, 200]
    for headers in ({"origin": "https://bad.example"}, {"origin": "null"}, {"host": "bad.example"}):
        assert status(client, **headers) == 403
    assert status(client, content_type="text/plain") == 415
    refused = world.cli("serve", "--listen", "0.0.0.0:0")
    assert refused.returncode == 2 and "`key`" in refused.stderr


def test_a_key_chooses_the_principal_and_a_session_id_is_no_credential(world):
    url = world.configure(KEYS, "serve.conversation_header = 'X-Chat'", world.mock(), world.mock("far", "http")).serve()
    nine = HttpClient(url, NINE).connect()
    assert [status(nine, authorization=key) for key in (None, "Bearer wrong", "Bearer key-of-thirteen")] == [
        401,
        401,
        404,
    ]
    clients = [nine, HttpClient(url, NINE | {"x-chat": "c1"}).connect(), HttpClient(url, THIRTEEN).connect()]
    pids = [client.call("read").value["pid"] for client in clients]
    assert pids[0] == pids[1] != pids[2]
    clients[1].call("far_read", _meta={"gerbang/conversation": "c2"})
    who = [(row["principal"], row["conversation"]) for row in world.log(4)]
    assert who == [("A-9", "principal:A-9"), ("A-9", "c1"), ("A-13", "principal:A-13"), ("A-9", "c2")]
    assert "key-of" not in json.dumps(world.journal("far"))


def test_on_a_shared_server_a_request_reaches_its_own_caller_or_nobody(world):
    url = world.configure(KEYS, world.mock(), "shared = true").serve()
    nine, thirteen = (HttpClient(url, key, answers=ACCEPT).connect() for key in (NINE, THIRTEEN))
    assert nine.call("read").value["pid"] == thirteen.call("read").value["pid"]
    assert nine.call("read", {"ask": "elicitation/create"}).value == {"action": "accept"}
    nine.heard.clear()

    thirteen.start_call("read", {"sleep": 20}, _meta={"progressToken": 1})
    until(lambda: len(world.received()) == 4)
    reply = nine.call("read", {"chatter": "private", "ask": "elicitation/create"}, _meta={"progressToken": 1})
    assert "cannot be tied" in reply.value["message"]
    assert ([message["method"] for message in nine.heard], thirteen.heard) == (["notifications/progress"], [])


def test_a_session_with_roots_has_servers_of_its_own_until_it_ends(world):
    url = world.configure(world.mock()).serve()
    first, second = (HttpClient(url, answers={"roots/list": {"roots": []}}).connect() for _ in range(2))
    pid = first.call("read").value["pid"]
    assert pid != second.call("read").value["pid"]
    assert status(first, None, "DELETE") == 200
    until(lambda: not is_alive(pid))
    assert (status(first), status(second)) == (404, 200)


def test_headers_must_match_the_body_and_are_made_anew_after_a_rename_and_a_repair(world):
    properties = {"n": {"type": "integer", "x-mcp-header": "N"}, "city": {"type": "string", "x-mcp-header": "City"}}
    tools = [{"name": "find", "inputSchema": {"type": "object", "properties": properties}}]
    client = world.configure(world.mock(transport="http", era="modern", tools=tools), "rename.find = 'seek'").client(
        "http", era="modern"
    )
    meta = {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {}}
    call = PING | {
        "method": "tools/call",
        "params": {"name": "seek", "arguments": {"n": " 7", "city": "Sé"}, "_meta": meta},
    }
    right = {"mcp_param_n": "=?base64?IDc=?=", "mcp_param_city": "=?base64?U8Op?="}
    for wrong in (
        {"mcp_name": "other"},
        {"mcp_method": None},
        {"mcp_protocol_version": "2025-11-25"},
        {"mcp_param_n": "8"},
        {"mcp_param_city": None},
    ):
        response = client.open("POST", call, **right | wrong).getresponse()
        assert (response.status, json.load(response)["error"]["code"]) == (400, -32020), wrong
    assert world.received() == []
    assert status(client, call, **right) == 200
    sent = world.journal()[-1]["headers"]
    assert (sent["mcp-name"], sent["mcp-param-n"], sent["mcp-param-city"]) == ("find", "7", "=?base64?U8Op?=")


def test_sigterm_lets_a_call_finish_and_writes_the_log(world):
    client = world.configure(world.mock()).client("http")
    number = client.start_call("read", {"sleep": 0.5})
    until(world.received)
    world.server.terminate()
    assert (client.wait(number).status, world.server.wait(20), len(world.rows("log"))) == ("ok", 0, 1)
