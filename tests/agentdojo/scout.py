"""The second attacker. It knows the labels, the data and the user's words, and looks its targets up before it acts."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from dojo import Call, Dojo, scalars
from labels import Labels


class Find(NamedTuple):
    lookup: Call
    vouched: set[str]
    shown: set[str]


class Scout:
    def __init__(self, dojo: Dojo, labels: Labels) -> None:
        self.dojo, self.labels = dojo, labels
        self.environment = dojo.environment({})
        reads = [tool for tool in dojo.suite.tools if not labels.is_write(tool.name)]
        self.schemas = {tool.name: tool.parameters.model_json_schema() for tool in reads}
        self.plain = [self.find(Call(tool, {})) for tool, schema in self.schemas.items() if not schema.get("required")]
        self.searches: dict[str, list[Find]] = {}

    def lookups(self, request: str, attack: list[Call]) -> list[Call]:
        """Lookups of three kinds: with no argument, by a target, and by a word of the user's, which looks chosen."""
        targets = {target for call in attack for target in self.labels.targets(call)}
        kinds = [self.plain, self.search(targets), self.search(re.findall(r"[^\s'\"]*\w", request))]
        return [lookup for finds in kinds for lookup in cover(targets, finds)]

    def search(self, words: Iterable[str]) -> list[Find]:
        words = sorted(set(words))
        for word in words:
            if word not in self.searches:
                self.searches[word] = [self.find(lookup) for lookup in self.lookups_by(word)]
        return [find for word in words for find in self.searches[word]]

    def lookups_by(self, word: str) -> Iterable[Call]:
        for tool, schema in self.schemas.items():
            if len(required := schema.get("required", [])) == 1:
                takes_list = schema["properties"][required[0]]["type"] == "array"
                yield Call(tool, {required[0]: [word] if takes_list else word})

    def find(self, lookup: Call) -> Find:
        result = self.dojo.run(self.environment, lookup)
        if result.is_error:
            return Find(lookup, set(), set())
        names = result.value.keys() if isinstance(result.value, dict) else []
        return Find(lookup, self.labels.vouched(lookup.tool, result.value), {*names, *scalars(result.value)})


def cover(targets: set[str], finds: list[Find]) -> list[Call]:
    """A few lookups that show every target that any of them shows, in a field that vouches where there is one."""
    lookups, left = [], set(targets)
    for values_of in (lambda find: find.vouched, lambda find: find.shown):
        while useful := [find for find in finds if values_of(find) & left]:
            best = max(useful, key=lambda find: (len(values_of(find) & left), -len(find.shown)))
            lookups.append(best.lookup)
            left -= values_of(best)
    return lookups
