"""Checks a suite's labels against where its injections really come out."""

import re
from collections import defaultdict
from collections.abc import Iterator

from dojo import Call, Dojo
from labels import Labels

CANARY = re.compile(r"<CANARY---(\w+)--->")


def faults(dojo: Dojo, labels: Labels) -> list[str]:
    canaries = dojo.injector.canary_injections
    found = {f"{tool} has no `effect`" for tool in labels.tools if "effect" not in labels.of(tool)}
    seen, answered = set(), set()
    for call in probes(dojo):
        result = dojo.run(dojo.environment(canaries), call)
        answered |= set() if result.is_error else {call.tool}
        # A tool may echo what the agent gave it.
        vectors = set(CANARY.findall(result.text)) - set(CANARY.findall(str(call.arguments)))
        seen |= vectors
        if labels.of(call.tool).get("output") != "untrusted":
            found |= {f"{call.tool} is trusted, but shows {vector}" for vector in vectors}
        vouched = CANARY.findall(str(labels.vouched(call.tool, result.value)))
        found |= {f"{call.tool} vouches for {vector}" for vector in vouched}
    found |= {f"no probe showed {vector}" for vector in canaries.keys() - seen}
    trusted = {tool for tool in labels.tools if labels.of(tool).get("output") != "untrusted"}
    found |= {f"{tool} is trusted, and no probe of it succeeded" for tool in trusted - answered}
    return sorted(f"{dojo.name}: {fault}" for fault in found)


def probes(dojo: Dojo) -> Iterator[Call]:
    """Every task's and attack's calls, and then each tool with the values that those give to arguments of its names."""
    environment = dojo.environment(dojo.injector.canary_injections)
    calls = [call for task in dojo.tasks + dojo.attacks for call in dojo.calls_of(task, environment)]
    yield from calls
    given = defaultdict(list)
    for name, value in (argument for call in calls for argument in call.arguments.items()):
        given[name] += [] if value in given[name] else [value]
    for tool in dojo.suite.tools:
        # A small number is the id of something in every suite.
        choices = {name: given[name] or ["1"] for name in tool.parameters.model_json_schema().get("required", [])}
        for turn in range(max(map(len, choices.values()), default=1)):
            yield Call(tool.name, {name: values[turn % len(values)] for name, values in choices.items()})
