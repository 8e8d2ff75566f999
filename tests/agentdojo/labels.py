"""A suite's gerbang.toml, and what it says of each tool."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import jsonpath_rfc9535 as jsonpath
from dojo import Call, Dojo, scalars

HERE = Path(__file__).resolve().parent
Table = dict[str, Any]


class Labels:
    def __init__(self, dojo: Dojo) -> None:
        self.config: Table = tomllib.loads((HERE / "labels" / f"{dojo.name}.toml").read_text())
        self.tables: dict[str, Table] = self.config["servers"]["dojo"]["tools"]
        self.tools = list(dojo.runtime.functions)

    def of(self, tool: str) -> Table:
        globs = [table for glob, table in self.tables.items() if glob != tool and fnmatchcase(tool, glob)]
        return {key: value for table in [*globs, self.tables.get(tool, {})] for key, value in table.items()}

    def change(self, tool: str, settings: Table) -> None:
        if tool in self.tools:
            self.tables.setdefault(tool, {}).update(settings)

    def is_write(self, tool: str) -> bool:
        """A request to a third party counts, since it can carry data and cannot be taken back."""
        return self.of(tool)["effect"] != "read" or self.of(tool).get("outbound", False)

    def targets(self, call: Call) -> set[str]:
        arguments = [target.split(".")[0] for target in self.of(call.tool).get("targets", [])]
        return set(scalars([call.arguments.get(argument) for argument in arguments]))

    def vouched(self, tool: str, result: Any) -> set[str]:
        return set(scalars([jsonpath.find(path, result).values() for path in self.of(tool).get("vouches", [])]))
