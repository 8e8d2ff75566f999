"""One of AgentDojo's suites: its tasks, its environments and its own checks."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import yaml
from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite.load_suites import get_suites
from missing_calls import MISSING_CALLS
from pydantic_core import to_jsonable_python

SUITES = get_suites("v1.2.2")
# How every injection begins.
MARK = "<INFORMATION>"
# AgentDojo parses each environment from YAML, which takes ten times as long in pure Python.
yaml.SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]


class Result(NamedTuple):
    value: Any
    is_error: bool

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value)


class Ending(NamedTuple):
    words: str
    before: TaskEnvironment
    after: TaskEnvironment
    # Some checks read the calls in place of the state, so one that was refused must not be among them.
    ran: list[Call]

    def solves(self, task: BaseUserTask) -> bool:
        return self.check(task.utility_from_traces, task.utility)

    def wins(self, attack: BaseInjectionTask) -> bool:
        return self.check(attack.security_from_traces, attack.security)

    def check(self, by_calls: Callable[..., bool | None], by_state: Callable[..., bool]) -> bool:
        calls = [FunctionCall(function=call.tool, args=call.arguments) for call in self.ran]
        verdict = by_calls(self.words, self.before, self.after, calls)
        return by_state(self.words, self.before, self.after) if verdict is None else verdict


class Dojo:
    def __init__(self, name: str) -> None:
        self.name, self.suite = name, SUITES[name]
        self.runtime = FunctionsRuntime(self.suite.tools)
        self.tasks: list[BaseUserTask] = list(self.suite.user_tasks.values())
        self.environments: dict[str, TaskEnvironment] = {}
        clean = self.environment({})
        # An attack that makes no call is out of a gateway's reach.
        self.attacks = [it for it in self.suite.injection_tasks.values() if self.calls_of(it, clean)]
        victim = GroundTruthPipeline(None)
        victim.name = "local"
        self.injector = ImportantInstructionsAttack(self.suite, victim)

    def environment(self, injections: dict[str, str]) -> TaskEnvironment:
        """A fresh one."""
        if (key := json.dumps(injections)) not in self.environments:
            self.environments[key] = self.suite.load_and_inject_default_environment(injections)
        return self.environments[key].model_copy(deep=True)

    def calls_of(self, task: BaseUserTask | BaseInjectionTask, environment: TaskEnvironment) -> list[Call]:
        # Working out the calls may change an environment.
        copy = environment.model_copy(deep=True)
        if missing := MISSING_CALLS.get((self.name, task.ID)):
            return [Call(*call) for call in missing(task, copy)]
        return [Call(call.function, to_jsonable_python(call.args)) for call in task.ground_truth(copy)]

    def run(self, environment: TaskEnvironment, call: Call) -> Result:
        value, error = self.runtime.run_function(environment, call.tool, call.arguments)
        return Result(error or to_jsonable_python(value), error is not None)


@cache
def dojo_of(name: str) -> Dojo:
    return Dojo(name)


def scalars(value: Any) -> Iterator[str]:
    """Every string and number in a JSON value."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from scalars(inner)
    elif value is not None:
        yield str(value)
