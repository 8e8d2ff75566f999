"""Malformed messages get an error, reach no tool, and leave the connection working."""

import json

import pytest
from wire import until

PAY = [{"name": "pay", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}}}]


def request(params, number=b"7"):
    return b'{"jsonrpc":"2.0","id":' + number + b',"method":"tools/call","params":' + params + b"}"


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_malformed_messages(world, front):
    client = world.configure("limits.message = '1MiB'", world.mock(tools=PAY)).client(front)
    huge = request(b'{"name":"pay","arguments":{"pad":"' + b"x" * 2_000_000 + b'"}}')
    for message, number, code in [
        (b"{not json", None, -32700),
        (b'{"jsonrpc":"2.0","id":7,"method":"\xff"}', None, -32700),
        (b"[" * 500_000, None, -32700),
        (b"42", None, -32600),
        (b"[]", None, -32600),
        (b'["2.0",7,"tools/call",{"name":"pay"},null,null]', None, -32600),
        (b"[" + request(b'{"name":"pay"}') + b"]", None, -32600),
        (b'{"id":7,"method":"ping"}', 7, -32600),
        (b'{"jsonrpc":"2.0","id":7}', 7, -32600),
        (b'{"jsonrpc":"2.0","id":7,"method":"ping","method":"tools/call"}', None, -32600),
        (request(b'{"name":"pay"}', b"null"), None, -32600),
        (request(b"[1]"), 7, -32602),
        (request(b'{"name":5}'), 7, -32602),
        (request(b'{"name":"other","name":"pay"}'), 7, -32602),
        (request(b'{"name":"pay","_meta":[]}'), 7, -32602),
        (request(b'{"name":"pay","_meta":{"gerbang/conversation":5}}'), 7, -32602),
        (b'{"jsonrpc":"2.0","id":7,"method":"Tools/Call","params":{"name":"pay"}}', 7, -32601),
        (b'{"jsonrpc":"2.0","id":7,"method":"tasks/get"}', 7, -32601),
        (huge, 7 if front == "stdio" else None, -32600),
    ]:
        client.send(message)
        assert client.wait(number).code == code, message[:80]
    for arguments in (b'{"n":1000,"n":1}', b'"n=1000"', b"[" * 9000 + b"]" * 9000):
        client.send(request(b'{"name":"pay","arguments":' + arguments + b"}"))
        assert client.wait(7).status == "invalid"
    client.notify("tools/call", name="pay", arguments={"n": 1000})
    assert client.call("pay", {"n": 2}).status == "ok"
    assert [call["arguments"] for call in world.received()] == [{"n": 2}]


def test_exactly_the_checked_arguments_are_sent(world):
    client = world.configure(world.mock(tools=PAY)).run()
    smuggled = {"Arguments": {"n": 1000}, "argumentſ": {"n": 1000}, "task": {}}
    meta = {"gerbang/request": "private", "gerbang/key": "forged", "traceparent": "00-1"}
    first = client.call("pay", {"n": "1"}, later=1, _meta=meta, **smuggled)
    second = client.request("tools/call", name="pay")
    client.send(request(b'{"name":"pay","arguments":{"n":-9007199254740995.00}}'))
    client.wait(7)
    assert world.received()[:2] == [
        {"name": "pay", "arguments": {"n": 1}, "later": 1, "_meta": {"traceparent": "00-1", "gerbang/key": first.id}},
        {"name": "pay", "arguments": {}, "_meta": {"gerbang/key": second.id}},
    ]
    assert "-9007199254740995.00" in world.journal()[-1]["raw"]
    assert '"n":-9007199254740995.00' in world.cli("log", "--json").stdout
    assert world.rows("log")[0]["detail"]["repairs"] == [{"path": "/n", "change": "unquoted"}]


@pytest.mark.parametrize("front", ["stdio", "http"])
def test_each_member_of_a_batch_is_guarded(world, front):
    client = world.configure(world.mock(tools=PAY)).client(front, version="2025-03-26")
    members = [request(b'{"name":"pay","arguments":{"n":%d}}' % n, b"%d" % n) for n in (5, 1000)]
    client.send(b"[" + b",".join(members) + b"]")
    statuses = {reply["id"]: reply["result"]["_meta"]["gerbang/outcome"]["status"] for reply in client.wait("batch")}
    assert statuses == {5: "ok", 1000: "invalid"}
    assert len(world.received()) == 1


def test_requests_that_were_piped_in_are_answered_before_the_gateway_ends(world):
    done = world.gerbang(
        "run", "--", *world.mock_command(), stdin="\ufeff" + request(b'{"name":"read"}').decode() + "\r\n\r\n"
    )
    assert (done.returncode, json.loads(done.stdout)["id"]) == (0, 7)
    until(lambda: "read" in world.gerbang("log").stdout)


def test_a_costly_schema_stops_only_its_own_calls(world):
    links = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(200)}
    chain = {"$ref": "#/$defs/d0", "$defs": links | {"d200": {"type": "object", "properties": {"a": {"$ref": "#"}}}}}
    nested, deep = {"properties": {"a": {}}}, 1
    for _ in range(26):
        nested = {"allOf": [nested], "unevaluatedProperties": False}
    for _ in range(120):
        deep = {"a": deep}
    tools = [{"name": "chain", "inputSchema": chain}, {"name": "nested", "inputSchema": nested}, *PAY]
    client = world.configure(world.mock(tools=tools)).run()
    for name in ("chain", "nested"):
        assert [fault["kind"] for fault in client.call(name, deep).outcome["faults"]] == ["too_costly"]
    assert client.call("pay", {"n": 2}).status == "ok"


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("profile\u00a0= 'strict'", "a no-break space (U+00A0). Replace it with a plain space"),
        ("profile =\u00a0'strict'", "a no-break space (U+00A0)"),
        ("profile = 'strict'\u00a0", "a no-break space (U+00A0)"),
        ("limits.nesting = 5\u00a0", "a no-break space (U+00A0)"),
        ("\u200bprofile = 'strict'", "an invisible character (U+200B). Delete it"),
        ("profile = \u201cstrict\u201d", "a curly quote (U+201C)"),
        ("profile = 'strict'\rlimits.nesting = 5", "carriage return (U+000D) with no line feed. Save the file"),
        ("# note\rprofile = 'strict'", "carriage return (U+000D)"),
        ("profile = 'str\u00a0ict'", None),
        ("profile = strict # \u00a0\r\n", None),
    ],
    ids=ascii,
)
def test_a_stray_character_in_the_config_is_named(world, line, named):
    done = world.configure(line).cli("tools")
    assert done.returncode == 2
    assert named in done.stderr if named else "U+" not in done.stderr
