"""Gerbang's question, put to the person at a client. There is no person: the answers are scripted."""

import asyncio
import threading
import time

import pytest
from mcp import Client, StdioServerParameters, types
from wire import Reply, until

ELICIT = "elicitation/create"
YES = {"action": "accept", "content": {"approve": True}}
SIDES = [(front, era) for front in ("stdio", "http") for era in ("legacy", "modern")]
A = {"path": "a"}


@pytest.mark.parametrize(("front", "era"), SIDES)
def test_the_form_and_its_answers(world, front, era):
    def person():
        # A quicker decline is taken for a client that showed nothing.
        time.sleep(0.4 if answer["action"] == "decline" else 0)
        return answer

    client = world.guard("tools.erase.question = 'Erase {path}?'", wait="60s").client(
        front, era=era, answers={ELICIT: person}
    )
    answers = {
        "a": YES,
        "b": {"action": "accept", "content": {"approve": False, "reason": "Not b."}},
        "c": {"action": "decline"},
    }
    for path, status in zip(answers, ["ok", "denied", "denied"], strict=True):
        answer = answers[path]
        reply = client.wait(client.start_call("erase", {"path": path}))
        if client.modern:
            (asked,) = reply["result"]["inputRequests"].values()
            reply = client.call("erase", {"path": path}, **client.continuation(reply))
        else:
            asked = [message for message in client.heard if message["method"] == ELICIT][-1]
        form = asked["params"]["requestedSchema"]
        assert asked["params"]["message"].splitlines()[0] == f"Erase {path}?"
        assert (form["required"], form["properties"]["approve"]["type"]) == (["approve"], "boolean")
        assert reply.status == status and ("Not b." in reply.text) == (path == "b")
    assert (world.effects(), world.rows("approvals")) == ([A], [])
    assert [row["status"] for row in world.log(3, "--status", "ok,denied")] == ["ok", "denied", "denied"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_an_answer_that_no_person_gave_leaves_the_question_waiting(world, era):
    answers = [
        {"action": "decline"},
        {"action": "cancel"},
        {"action": "accept"},
        {"action": "accept", "content": {"approve": "true"}},
        {"action": "cancel", "content": {"approve": True}},
    ]
    left = list(answers)
    client = world.guard(wait="300ms").run(era=era, answers={ELICIT: lambda: left.pop(0)})
    assert [client.call("erase", answer).status for answer in answers] == ["pending_approval"] * 5
    until(lambda: not left)
    assert ([row["arguments"] for row in world.rows("approvals")], world.effects()) == (answers, [])


@pytest.mark.parametrize("approver", ["operator", "staff"])
def test_the_client_is_not_asked_what_is_for_someone_else(world, approver):
    world.guard(f"tools.erase.approver = '{approver}'", top="principals.boss.roles = ['staff']", wait="300ms")
    client = world.run(answers={ELICIT: YES})
    assert (client.call("erase", A).status, client.heard, world.effects()) == ("pending_approval", [], [])


def test_a_question_too_long_for_a_dialog_is_not_shown_in_part(world):
    client = world.guard(wait="300ms").run(answers={ELICIT: YES})
    assert (client.call("erase", {"path": "x" * 9000}).status, client.heard) == ("pending_approval", [])


def test_an_answer_cannot_be_sent_along_unasked(world):
    client = world.guard(wait="60s").run(era="modern", answers={ELICIT: YES})
    asked = client.continuation(client.wait(client.start_call("erase", A)))
    assert client.call("erase", {"path": "b"}, **asked).code == -32602
    unasked = client.wait(client.start_call("erase", {"path": "b"}, inputResponses=asked["inputResponses"]))
    assert (unasked["result"]["resultType"], world.effects()) == ("input_required", [])


def test_a_dialog_outlasts_the_wait(world):
    ready = threading.Event()
    client = world.guard(wait="200ms").run(answers={ELICIT: lambda: ready.wait() and YES})
    held = client.call("erase", A)
    assert held.status == "pending_approval"
    ready.set()
    until(lambda: not world.rows("approvals"))
    assert (client.confirm(held).status, world.effects()) == ("ok", [A])


def test_a_dialog_is_withdrawn_when_the_operator_answers(world):
    client = world.guard(wait="60s").run(answers={ELICIT: threading.Event().wait})
    number = client.start_call("erase", A)
    (dialog,) = until(lambda: list(client.heard))
    world.cli("deny", world.question()["call"])
    assert client.wait(number).status == "denied"
    assert [notice["requestId"] for notice in until(lambda: client.notices("cancelled"))] == [dialog["id"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_with_the_official_python_client(world, mode):
    questions = []

    async def elicit(_, params):
        questions.append(params.message.splitlines()[0])
        return types.ElicitResult(action="accept", content={"approve": questions[-1] == "Erase a?"})

    async def use():
        program, *words = world.guard("tools.erase.question = 'Erase {path}?'", wait="60s").command("run")
        server = StdioServerParameters(command=program, args=words, env=world.env)
        async with Client(server, mode=mode, read_timeout_seconds=60, elicitation_callback=elicit) as client:
            return [await client.call_tool("erase", {"path": path}) for path in "aab"]

    fates = [Reply(result=result.model_dump(by_alias=True)).fate for result in asyncio.run(use())]
    assert (fates, questions, world.effects()) == (["ok", "replayed", "denied"], ["Erase a?", "Erase b?"], [A])
