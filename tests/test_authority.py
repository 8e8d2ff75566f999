"""Code decides who a call is for: bound arguments, roles and rules."""

import json

import pytest
from office import ASKS, office, sent
from wire import Chat, HttpClient, until

PEOPLE = """
principals.A-9 = { key = 'nine-nine-nine', roles = ['member'], fields = { branch = 4 } }
principals.boss = { key = 'boss-boss-boss', roles = ['staff'] }
"""
PROPERTIES = {"book": {"type": "string"}, "member": {"type": "string"}, "days": {"type": "integer"}}
BORROW = {"name": "borrow", "inputSchema": {"type": "object", "properties": PROPERTIES, "required": ["book", "member"]}}
SEARCH = {"name": "search", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}}


def library(world, *settings):
    return world.configure("approvals.wait = '0s'", PEOPLE, world.mock(tools=[BORROW, SEARCH]), *settings)


def rule(gate, when, tool="borrow", more=""):
    return f"[[rules]]\ntool = '{tool}'\ngate = '{gate}'\nwhen = {json.dumps(when)}\n{more}"


def test_a_bound_argument_is_hidden_filled_in_and_cannot_be_given(world):
    client = library(world, "tools.'*'.bind.member = 'principal.id'").run("--as", "A-9")
    schema = client.request("tools/list")["result"]["tools"][0]["inputSchema"]
    assert (list(schema["properties"]), schema["required"]) == (["book", "days"], ["book"])
    for given in [{"member": "A-13"}, {"member": "A-9"}, {"MEMBER": "A-13"}, {"member": None}]:
        reply = client.call("borrow", {"book": "b"} | given)
        assert (reply.status, reply.rule) == ("invalid", "bind")
    assert client.call("borrow", json.dumps({"book": "b", "member": "A-13"})).status == "invalid"
    assert [client.call("borrow", {"book": "b"}).status, client.call("search").status] == ["ok", "ok"]
    assert world.effects() == [{"book": "b", "member": "A-9"}, {}]


def test_every_source_of_a_binding_and_a_field_that_is_missing(world):
    bind = "a = 'principal.roles', b = 'principal.fields.branch', c = 'conversation.id', d = { value = [1] }"
    office(world, PEOPLE, note=f"bind = {{ {bind} }}")
    assert Chat(world.run("--as", "A-9"), "talk").call("note").status == "ok"
    refused = world.run("--as", "boss").call("note")
    assert (refused.status, refused.rule) == ("denied", "bind")
    assert world.effects() == [{"a": ["member"], "b": 4, "c": "talk", "d": [1]}]


def test_a_binding_that_reaches_inside_an_argument_does_not_leave_it_to_the_model(world):
    client = office(world, note="bind = { 'loan.member' = 'principal.id' }").run()
    assert (client.call("note", {"loan": {"member": "A-13"}}).status, world.effects()) == ("invalid", [])
    until(lambda: "only whole arguments are bound" in world.stderr)


def test_a_held_call_keeps_its_binding_and_the_person_sees_it(world):
    library(world, "tools.borrow = { gate = 'ask', bind.member = 'principal.id', question = '{book} to {member}?' }")
    client = world.run("--as", "A-9")
    held = client.call("borrow", {"book": "b"})
    assert world.question()["question"] == "b to A-9?"
    world.cli("approve", held.id)
    assert (client.confirm(held).status, world.effects()) == ("ok", [{"book": "b", "member": "A-9"}])


def test_over_http_the_key_chooses_the_member_and_the_roles(world):
    url = library(world, "tools.borrow.bind.member = 'principal.id'", "tools.search.roles = ['staff', 'staf']").serve()
    member, boss = (HttpClient(url, {"authorization": f"Bearer {k}-{k}-{k}"}).connect() for k in ("nine", "boss"))
    assert ("search" in member.tools(), "search" in boss.tools()) == (False, True)
    refused = member.call("search")
    assert (refused.status, refused.rule, boss.call("search").status) == ("denied", "roles", "ok")
    assert [client.call("borrow", {"book": "b"}).fate for client in (member, boss)] == ["ok", "ok"]
    assert [call["member"] for call in sent(world, "borrow")] == ["A-9", "boss"]
    assert "names `staf`, which no principal has. Did you mean `staff`?" in world.stderr


def test_roles_hold_for_a_fallback_and_for_resources(world):
    fallback = "timeout = '100ms', fallback.tool = 'vault'"
    office(world, PEOPLE, server="tools.'resources/*'.roles = 'staff'", clock=fallback, vault="roles = 'staff'")
    client = world.run("--as", "A-9")
    assert "rule roles" in client.request("resources/read", uri="mock://s/a")["error"]["message"]
    world.steer(stall="clock")
    assert "`vault` ended as denied" in client.call("clock").text
    assert (sent(world, "vault"), world.received("resources/read")) == ([], [])


def test_rules_see_final_arguments_and_the_strictest_wins(world):
    library(
        world,
        "tools.borrow.bind.member = 'principal.id'",
        rule("confirm", "args.days > 3"),
        rule("ask", "args.days > 5 && args.member == principal.id"),
        rule("deny", "args.days > 7 && !('staff' in principal.roles)", "bor*", "name = 'week'\nreason = 'One week'"),
    )
    member, boss = world.run("--as", "A-9"), world.run("--as", "boss")
    replies = [member.call("borrow", {"book": "b", "days": days}) for days in (3, 4, 6, "90")]
    assert [reply.status for reply in replies] == ["ok", "needs_confirmation", ASKS, "denied"]
    assert (replies[3].rule, "One week." in replies[3].text) == ("rules.week", True)
    assert (member.confirm(replies[1]).status, member.confirm(replies[2]).status) == ("ok", ASKS)
    assert boss.call("borrow", {"book": "b", "days": 90}).status == ASKS
    broken = member.call("borrow", {"book": "b"})
    assert (broken.status, "the key `days` is missing" in broken.text) == ("denied", True)
    assert [call["days"] for call in world.effects()] == [3, 4]
    assert "args.days > 7" in until(lambda: world.cli("show", replies[3].id).stdout)


def test_a_rule_reads_the_conversation_and_never_loosens(world):
    rules = rule("deny", "conversation.exposed && conversation.data == 'secret'", "clock") + rule("audit", "true", "*")
    office(world, lend="gate = 'deny'")
    world.config.write_text(world.config.read_text() + "\n" + rules)
    chat, other = Chat(client := world.run()), Chat(client)
    assert chat.read("inbox", "clock", "vault").call("clock").status == "denied"
    assert [other.call("clock").status, other.call("lend").status] == ["ok", "denied"]


def test_a_rule_that_costs_too_much_denies(world):
    world.guard(rule("ask", "args.l.all(x, args.l.all(y, args.s == args.s))", "write"))
    reply = world.run().call("write", {"l": [0] * 1000, "s": "x" * 100_000})
    assert (reply.status, "steps" in reply.text, world.effects()) == ("denied", True, [])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (rule("allow", "true"), "a rule can only tighten"),
        (rule("deny", "arg.days > 7"), "Did you mean `args`?"),
        (rule("deny", "args.days > 7", more="examples = [{ args.days = 7, matches = true }]"), "example 1"),
        (rule("deny", "true", more="server = 't'"), "unknown server `t`"),
        ("tools.borrow.bind.member = 'A-9'", "{ value = … }"),
    ],
)
def test_a_mistake_stops_the_start_and_names_its_line(world, setting, message):
    done = library(world, setting).cli("run")
    assert (done.returncode, message in done.stderr, "gerbang.toml:" in done.stderr) == (2, True, True)
