"""Reads what the servers say that they did. This is the truth against which Gerbang is judged."""

import fcntl
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    key: str | None
    attempt: int
    time: float


class Journal:
    def __init__(self, path: Path) -> None:
        path.touch()
        self.path, self.file, self.rest = path, path.open("rb"), b""
        self.events: Counter[str] = Counter()
        self.received: dict[int, list[Entry]] = defaultdict(list)
        self.effects: dict[int, list[Entry]] = defaultdict(list)
        self.effective_keys: set[str | None] = set()
        self.servers: set[int] = set()

    def catch_up(self) -> None:
        *lines, self.rest = (self.rest + self.file.read()).split(b"\n")
        for line in map(json.loads, lines):
            self.events[line["event"]] += 1
            if line["event"] == "started":
                self.servers.add(line["pid"])
            elif line["event"] == "received":
                self.received[line["id"]].append(Entry(line["key"], line["attempt"], line["time"]))
            elif line["event"] == "effect":
                self.effects[line["id"]].append(Entry(line["key"], line["attempt"], line["time"]))
                self.effective_keys.add(line["key"])

    def living_servers(self) -> set[int]:
        """All that any other server ever did has been read when this returns."""
        self.catch_up()
        self.servers = {pid for pid in self.servers if self.is_alive(pid)}
        self.catch_up()
        return set(self.servers)

    def is_alive(self, pid: int) -> bool:
        try:
            fcntl.lockf(self.file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, pid)
        except (BlockingIOError, PermissionError):
            return True
        fcntl.lockf(self.file, fcntl.LOCK_UN, 1, pid)
        return False

    def duplicates(self) -> int:
        return sum(len(effects) - 1 for effects in self.effects.values())
