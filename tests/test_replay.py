"""`gerbang replay` judges stored history under another config, or serves it. Neither runs anything."""

import json
import socket
import subprocess

import pytest
from wire import StdioClient, until

A, B, C = {"n": 1}, {"n": 2}, {"n": 3}


def judge(world, *settings, **options):
    """Each change under these settings as (call, before, after), and the rows."""
    own, heard = world.config, world.journal()
    world.config = other = world.folder / "other.toml"
    world.guard(*settings, **options)
    world.config = own
    log = world.rows("log")
    done = world.cli("replay", str(other), "--json")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, done.stderr) == (1 if rows else 0, "")
    assert (world.journal(), world.rows("log")) == (heard, log)
    return [(row["call"], row["before"], row["after"]) for row in rows], rows


def timeouts(world, client):
    world.steer(stall=True)
    replies = [client.call("write", A), client.call("write", A), client.call("read")]
    world.steer()
    until(lambda: world.rows("log")[0]["late"] == "ok")
    return [*replies, client.call("write", A)]


def duplicates(world, client):
    replies = [client.call(*call) for call in [("write", A), ("write", A), ("write", B), ("write", A), ("write", A)]]
    keyed = [client.call("plain", it, _meta={"gerbang/idempotency-key": "k"}) for it in (A, A, B)]
    return [*replies, *keyed, client.confirm(replies[-1]), client.call("plain", B), client.call("plain", B)]


def overlaps(world, client):
    world.steer(stall="plain")
    sent = [client.start_call("plain", A)]
    until(world.effects)
    sent.append(client.start_call("plain", A))
    client.call("read")
    world.steer()
    return [*map(client.wait, sent), client.call("plain", A)]


def cancels(world, client):
    world.steer(stall=True)
    number = client.start_call("plain", A)
    until(world.effects)
    client.cancel(number)
    world.log(1, "--status", "cancelled")
    world.steer()
    until(lambda: world.rows("log")[0]["late"] == "ok")
    return [client.call("plain", A), client.call("plain", A)]


def crossed_cancels(world, client):
    number = client.start_call("plain", A)
    first = client.wait(number)
    client.cancel(number)
    return [first, client.call("plain", A)]


def hang_ups(world, _):
    client = world.client("http")
    world.steer(stall="plain")
    number = client.start_call("plain", A)
    until(world.effects)
    client.sockets[number].shutdown(socket.SHUT_RDWR)
    client.call("read")
    world.steer()
    until(lambda: "ok" in map(world.rows("log")[0].get, ("status", "late")))
    replies = [client.call("plain", A), client.call("plain", A)]
    world.log(4)
    return replies


def runs_on_approval(world, client):
    held = client.call("erase", A)
    world.cli("approve", held.id)
    world.log(1, "--status", "ok")
    return [held, client.call("write"), client.call("erase", A)]


def unknowns(world, client):
    replies = []
    for arguments, finding in ((A, "--ran"), (B, "--not-run")):
        world.steer(exit=True)
        replies += [client.call("write", arguments), client.call("write", arguments)]
        world.steer()
        world.cli("resolve", replies[-2].id, finding)
        replies.append(client.call("write", arguments))
    return replies


def confirms(world, client):
    held = [client.call("write", A), client.call("write", B)]
    return [*held, client.confirm(held[0]), client.confirm(held[0]), client.call("write", A)]


def answers(world, client):
    held = [client.call("erase", arguments) for arguments in (A, A, B, C)]
    for verb, reply in (("approve", held[0]), ("deny", held[2]), ("approve", held[3])):
        world.cli(verb, reply.id)
    return [*held, *(client.call("erase", it) for it in (A, A, B)), client.confirm(held[3])]


def waits(world, client):
    replies = []
    for arguments, verb in ((A, "approve"), (B, "deny")):
        number = client.start_call("erase", arguments)
        world.cli(verb, world.question()["call"])
        replies += [client.wait(number), client.call("erase", arguments)]
    return replies


def refusals(world, client):
    replies = [client.call("write", {"n": n}) for n in (9, 1, 2)] + [client.call("read") for _ in range(3)]
    replies += [client.call("plain", {"fail": "no"}) for _ in range(2)]
    world.cli("pause")
    return [*replies, client.call("erase")]


REFUSING = """tools.write = { args.n.maximum = 5, limit = { calls = 1, per = '1h' } }
tools.read.max_repeats = 2
tools.plain.breaker = { failures = 1, tool_errors = true }"""
HISTORIES = [
    (timeouts, "tools.'*'.timeout = '400ms'", "timeout timeout timeout replayed"),
    (duplicates, "", "ok replayed ok ok replayed ok replayed invalid ok ok ok"),
    (overlaps, "", "ok replayed ok"),
    (cancels, "", "replayed ok"),
    (crossed_cancels, "", "ok replayed"),
    (hang_ups, "", "replayed ok"),
    (runs_on_approval, "", "pending_approval ok replayed"),
    (unknowns, "", "unknown unknown replayed unknown unknown ok"),
    (confirms, "tools.write.gate = 'confirm'", "needs_confirmation needs_confirmation ok replayed replayed"),
    (answers, "", "pending_approval " * 4 + "ok replayed denied ok"),
    (waits, "", "ok replayed denied denied"),
    (refusals, REFUSING, "invalid ok over_budget ok ok over_budget tool_error circuit_open denied"),
]


@pytest.mark.parametrize(("history", "settings", "fates"), HISTORIES, ids=[row[0].__name__ for row in HISTORIES])
def test_the_same_config_changes_nothing(world, history, settings, fates):
    options = {waits: {"wait": "60s"}, runs_on_approval: {"top": "approvals.on_approve = 'run'"}}.get(history, {})
    client = world.guard(settings, **options).run()
    client.tools()
    assert [reply.fate for reply in history(world, client)] == fates.split()
    client.close()
    assert judge(world, settings, **options)[0] == []
    count = len(world.rows("log"))
    assert world.cli("replay").stdout.startswith(f"{count} of {count} calls would be decided as before.")


def test_a_stricter_config(world):
    client = world.guard().run()
    calls = [("read", A), ("write", A), ("write", B), ("write", A), ("plain", A), ("plain", A)]
    ids = [client.call(*call).id for call in calls]
    client.close()
    for settings, changes, rule in [
        ("tools.read.gate = 'deny'", {0: "denied"}, "gate"),
        ("tools.read.gate = 'ask'", {0: "pending_approval"}, "gate"),
        ("tools.plain.gate = 'confirm'", {4: "needs_confirmation", 5: "needs_confirmation"}, "gate"),
        ("tools.write.limit = { calls = 2, per = '1h' }", {3: "over_budget"}, "servers.s.tools.write.limit"),
        ("tools.write.once = '1h'", {3: "duplicate"}, None),
        ("tools.plain.effect = 'write'", {5: "duplicate"}, None),
    ]:
        found, rows = judge(world, settings)
        assert found == [(ids[index], "allowed", after) for index, after in changes.items()], settings
        assert {row["rule"] for row in rows} == {rule}
    # Without the second write, the third is a retry of the first.
    found, _ = judge(world, "tools.write.args.n.maximum = 1")
    assert found == [(ids[2], "allowed", "invalid"), (ids[3], "allowed", "duplicate")]
    assert judge(world, "allow = ['write', 'plain']")[0] == [(ids[0], "allowed", "denied")]
    assert world.rows("approvals") == []


@pytest.mark.parametrize("route", ["tool", "resource"])
def test_exposure_and_vouching_are_judged_again(world, route):
    flow = "output = 'untrusted'\ntools.write.targets = 'to'\ntools.plain = { effect = 'read', vouches = '$.to' }"
    client = world.guard(flow, "tools.write.describe.to.tool = 'read'", top="flow.known = 'desk'").run()
    world.steer(result={"content": [{"type": "text", "text": '{"to": "found"}'}]})
    client.call("plain") if route == "tool" else client.request("resources/read", uri="mock://s/a")
    client.call("write", {"to": "named"}, _meta={"gerbang/request": "Write to named."})
    known, found, stranger = [client.call("write", {"to": to}) for to in ("desk", "found", "stranger")]
    assert [it.status for it in (known, found)] == ["ok", "ok" if route == "tool" else "pending_approval"]
    assert world.cli("approve", stranger.id, "--remember").returncode == 0
    assert client.call("write", {"to": "stranger", "n": 2}).status == "ok"
    planned = {"gerbang/conversation": "planned", "gerbang/plan": [{"tool": "read"}]}
    assert client.call("write", A, _meta=planned).status == "denied"
    client.close()
    assert judge(world, flow, top="flow.known = 'desk'")[0] == []
    assert judge(world, flow)[0] == [(known.id, "allowed", "pending_approval")]
    assert (stranger.id, "pending_approval", "allowed") in judge(world, flow, "tools.write.when_exposed = 'allow'")[0]


def test_a_looser_config(world):
    client = world.guard("tools.read.gate = 'deny'\ntools.plain.gate = 'confirm'").run()
    denied, _, again = client.call("read"), client.call("write"), client.call("write")
    asked, held = client.call("erase"), client.call("plain")
    confirmed = client.confirm(held)
    client.close()
    assert judge(world, "tools.erase.gate = 'allow'\ntools.write.repeatable = true")[0] == [
        (denied.id, "denied", "allowed"),
        (again.id, "duplicate", "allowed"),
        (asked.id, "pending_approval", "allowed"),
        (held.id, "needs_confirmation", "allowed"),
        (confirmed.id, "allowed", "not_needed"),
    ]
    assert world.question()["call"] == asked.id


@pytest.mark.parametrize(
    ("top", "arguments", "settings", "why"),
    [
        ("", {"password": "hunter2-value"}, "tools.write.args.password.minLength = 10", "redacted"),
        ("log.max_value = '1KiB'", {"text": "x" * 5000}, "tools.write.args.text.maxLength = 9", "log.max_value"),
        ("log.retain = '1h'", A, "tools.write.limit = { calls = 5, per = '24h' }", "log.retain"),
        ("log.retain = '1h'", A, "tools.write.once = '24h'", "log.retain"),
    ],
)
def test_what_the_log_has_lost_is_undecidable(world, top, arguments, settings, why):
    client = world.guard(top=top).run()
    call, _ = client.call("write", arguments).id, client.call("read")
    client.close()
    found, rows = judge(world, settings, top=top)
    assert found == [(call, "allowed", "undecidable")] and why in rows[0]["reason"]


def test_serving_gives_each_recorded_answer_in_order_and_runs_nothing(world):
    marked = "tools.read = { wrap = 'json', bind.owner = 'principal.id' }"
    client = world.guard("tools.plain.gate = 'confirm'", marked).run()
    tools, calls, recorded = client.request("tools/list")["result"], [], []
    for name, arguments, does in [
        ("read", A, {"size": 1}),
        ("read", A, {"size": 2}),
        ("write", {"password": "hunter2-value"}, {"size": 3}),
        ("write", {"password": "hunter2-value"}, {}),
        ("write", B, {"fail": "Out of stock"}),
        ("plain", A, {}),
        ("gerbang_confirm", None, {}),
    ]:
        world.steer(**does)
        calls.append((name, arguments or {"call": recorded[-1].id}))
        recorded.append(client.call(*calls[-1]))
    client.close()
    heard, pipes = world.journal(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    stand_in = StdioClient(world.spawn(world.command("replay", "--serve"), **pipes)).connect()
    assert stand_in.request("tools/list")["result"] == tools
    assert [stand_in.call(*call)["result"] for call in calls] == [reply["result"] for reply in recorded]
    assert stand_in.call("read", A).value["content"] == "xx"
    unrecorded = stand_in.call("write", C)
    assert unrecorded["result"]["isError"] and "nothing ran" in unrecorded.text
    stand_in.close()
    assert (world.journal(), len(world.rows("log"))) == (heard, len(calls))
