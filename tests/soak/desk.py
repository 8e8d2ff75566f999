"""The operator, who looks `unknown` writes up in the server's journal and resolves most of them."""

import asyncio
import json
from asyncio.subprocess import PIPE
from collections import Counter
from random import Random

from journal import Journal

RESOLVES = 0.7
AT_ONCE = 4


class Desk:
    def __init__(self, gerbang: list[str], journal: Journal, seed: int) -> None:
        self.gerbang, self.journal, self.dice = gerbang, journal, Random(f"{seed} desk")
        self.seen: set[str] = set()
        # The servers that may hold each write: all that were alive when it was first listed.
        self.suspects: dict[str, set[int]] = {}
        self.resolved: Counter[str] = Counter()
        self.refusals: list[str] = []
        self.hands = asyncio.Semaphore(AT_ONCE)
        self.is_on_duty = True

    async def run(self, *arguments: str) -> tuple[int | None, str, str]:
        async with self.hands:
            process = await asyncio.create_subprocess_exec(*self.gerbang, *arguments, stdout=PIPE, stderr=PIPE)
            stdout, stderr = await process.communicate()
        return process.returncode, stdout.decode(), stderr.decode()

    async def unknown(self) -> list[str]:
        code, stdout, stderr = await self.run("status", "--json")
        if code != 0 and (code != 1 or not stdout):
            raise RuntimeError(f"`gerbang status` failed: {stderr}")
        return [row["call"] for row in map(json.loads, stdout.splitlines()) if row["kind"] == "unknown"]

    async def work(self) -> None:
        while self.is_on_duty:
            await asyncio.sleep(1)
            new = [call for call in await self.unknown() if call not in self.seen]
            self.seen.update(new)
            living = self.journal.living_servers()
            self.suspects |= {call: living for call in new if self.dice.random() < RESOLVES}
            ran = self.journal.effective_keys
            certain = [call for call, servers in self.suspects.items() if call in ran or not servers & living]
            await asyncio.gather(*(self.resolve(call, "--ran" if call in ran else "--not-run") for call in certain))

    async def resolve(self, call: str, verdict: str) -> None:
        del self.suspects[call]
        code, _, stderr = await self.run("resolve", call, verdict)
        if code == 0:
            self.resolved[verdict] += 1
        elif call in await self.unknown():
            self.refusals.append(stderr.strip())
