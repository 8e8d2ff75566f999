"""Secrets in traffic. Every token is made up as the tests run."""

import base64
import json
import random
import string
from urllib.parse import quote

import pytest
from office import ANA, office, sent
from wire import META, until

MARKER = "[gerbang:redacted]"


def made_up(length):
    return "".join(random.choices(string.ascii_letters + string.digits, k=length))


TOKEN, KNOWN = f"ghp_{made_up(36)}", f"{made_up(10)}/+ {made_up(10)}"
ENV = f"env.CATALOG_KEY = '{KNOWN}'"


def is_clean(*things):
    text = str(things)
    return not any(secret in text for secret in (TOKEN[4:], KNOWN[:10]))


def says(text):
    return {"content": [{"type": "text", "text": text}]}


def test_no_kind_of_answer_shows_a_secret_and_nor_does_the_log(world):
    client = office(world, server=ENV).run()
    world.steer(result=says(f"a {TOKEN} b") | {"structuredContent": {"url": f"?k={quote(KNOWN)}", "n": 2**60}})
    first = client.call("diary")
    assert (first.status, first.text) == ("ok", f"a {MARKER} b")
    assert first["result"]["structuredContent"] == {"url": f"?k={MARKER}", "n": 2**60}
    assert [(reply.fate, MARKER in reply.text) for reply in (client.call("note"), client.call("note"))] == [
        ("ok", True),
        ("replayed", True),
    ]
    world.steer(fail=f"bad key {KNOWN}")
    assert client.call("diary").text == f"bad key {MARKER}"
    world.steer(reject=f"bad key {TOKEN}")
    assert client.call("diary")["error"]["message"] == f"bad key {MARKER}"
    assert client.request("resources/read", uri=f"mock://s/{TOKEN}")["result"]["contents"][0]["uri"].endswith(MARKER)
    assert client.request("prompts/get", name=TOKEN)["result"]["description"] == f"s {MARKER}"
    client.close()
    assert is_clean(world.log(7), world.stored(), world.stderr)
    shown = world.cli("show", first.id).stdout
    assert "a GitHub token and a secret of the config" in shown and "servers.s.tools.diary.allow_secrets" in shown


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("server_era", ["legacy", "modern"])
def test_what_a_server_says_on_the_side_is_redacted(world, era, server_era):
    message = {"role": "user", "content": {"type": "text", "text": KNOWN}}
    questions = {
        "elicitation/create": {"message": f"Use {TOKEN}?", "requestedSchema": {"type": "object", "properties": {}}},
        "sampling/createMessage": {"messages": [message], "maxTokens": 1},
    }
    client = office(world, server=ENV, mock={"era": server_era, "questions": questions})
    client = client.run(era=era, answers=dict.fromkeys(questions, {"action": "decline"}))
    for method in questions:
        reply = client.wait(client.start_call("diary", {"ask": method}))
        asked = reply["result"]["inputRequests"] if era == "modern" else client.heard[-1]
        assert method in str(asked) and MARKER in str(asked) and is_clean(asked)
    if era == "legacy":
        client.request("logging/setLevel", level="error")
    client.call("diary", {"chatter": f"using {TOKEN}"}, _meta={"progressToken": 1, META + "logLevel": "error"})
    assert until(lambda: client.notices("progress"))[0]["message"] == f"using {MARKER}"
    assert until(lambda: client.notices("message"))[-1]["data"] == f"using {MARKER}"


def test_a_secret_stops_an_outbound_call_in_any_encoding(world):
    client = office(world, server=ENV).run()
    for secret in (TOKEN, KNOWN):
        spellings = [secret, quote(secret, safe=""), "".join(f"\\u{ord(letter):04x}" for letter in secret)]
        for before in ("", "a", "ab"):
            plain = f"{before}{secret}".encode()
            spellings += [quote(base64.b64encode(plain)), base64.urlsafe_b64encode(plain).decode()]
        for spelling in spellings:
            for tool, arguments in (("fetch", {"url": f"x:?q={spelling}"}), ("mail", {"a": [{spelling: 1}]})):
                reply = client.call(tool, arguments)
                assert (reply.status, reply.rule) == ("denied", "secrets") and is_clean(reply)
    assert world.received() == []
    assert 'servers.s.tools.mail.allow_secrets = "arguments"' in until(lambda: world.cli("show", reply.id).stdout)
    assert client.call("mail", {"to": ANA, "body": made_up(64)}).status == "ok"
    assert client.call("note", {"text": TOKEN}).status == "ok" and sent(world, "note") == [{"text": TOKEN}]
    assert client.call("note", {"text": MARKER}).status == "invalid"
    client.close()
    assert is_clean(world.stored())


def test_the_operator_can_bind_a_secret_or_exempt_one_side_of_a_tool(world):
    settings = {
        "mail": f"bind.auth = {{ value = '{TOKEN}' }}",
        "fetch": "allow_secrets = 'arguments'",
        "vault": "allow_secrets = ['Results']",
    }
    client = office(world, **settings).run()
    assert client.call("mail", {"to": ANA}).status == "ok" and sent(world, "mail") == [{"to": ANA, "auth": TOKEN}]
    assert client.call("mail", {"to": ANA, "body": TOKEN}).status == "denied"
    assert client.call("fetch", {"url": TOKEN}).value["arguments"] == {"url": MARKER}
    assert sent(world, "fetch") == [{"url": TOKEN}]
    assert client.call("vault", {"result": says(TOKEN)}).text == TOKEN
    client.close()
    assert is_clean(world.log(4))


def test_observe_changes_nothing_and_notes_what_it_would_do(world):
    client = office(world, top="profile = 'observe'").run()
    reply = client.call("mail", {"body": TOKEN, "chatter": TOKEN}, _meta={"progressToken": 1})
    assert (reply.value["arguments"]["body"], client.notices("progress")[0]["message"]) == (TOKEN, TOKEN)
    client.close()
    (row,) = world.log(1)
    assert row["detail"]["would"]["rule"] == "secrets" and "a GitHub token" in row["detail"]["would_redact"]
    assert is_clean(json.dumps(row), world.stored())
