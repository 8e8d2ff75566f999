"""Agents that retry until they get a definite answer, and the killer that runs beside them."""

import asyncio
import time
from collections.abc import Iterator
from random import Random

import load
from load import Attempt, Job
from stations import Station

AGENTS = 512
# New calls begin as fast as they are answered, this many at a time, so the pace suits the machine. Retries never queue.
NEW_AT_ONCE = 24
# An agent leaves a write to the operator once it has been told `unknown` for this long.
BEARS_UNKNOWN = 5.0
# A call with no definite answer after this long fails the run.
BEARS_ANYTHING = 120.0


class Crowd:
    def __init__(self, stations: list[Station], calls: int, seed: int, conversations: int) -> None:
        self.stations, self.calls, self.seed, self.conversations = stations, calls, seed, conversations
        self.jobs: list[Job] = []
        self.turns = asyncio.Semaphore(NEW_AT_ONCE)

    async def work(self) -> None:
        script = load.jobs(self.calls, self.seed)
        await asyncio.gather(*(self.agent(script, f"agent-{n % self.conversations}") for n in range(AGENTS)))

    async def agent(self, script: Iterator[Job], conversation: str) -> None:
        for job in script:
            job.conversation = conversation
            dice = Random(f"{self.seed} {job.id}")
            async with self.turns:
                self.jobs.append(job)
                await self.send(job, dice)
            await self.insist(job, dice)

    async def insist(self, job: Job, dice: Random) -> None:
        deadline, pause = time.time() + BEARS_ANYTHING, 0.01
        while not job.ended("ok") and not is_left_to_operator(job) and time.time() < deadline:
            await asyncio.sleep(dice.uniform(0, pause))
            pause = min(pause * 4, 2.0)
            await self.send(job, dice)

    async def send(self, job: Job, dice: Random) -> None:
        await (self.overlap if dice.random() < load.OVERLAPPED else self.attempt)(job, dice)

    async def overlap(self, job: Job, dice: Random) -> None:
        """Tries again without giving the first try up, unless that has ended by then."""
        first = asyncio.create_task(self.attempt(job, dice))
        await asyncio.wait([first], timeout=load.haste(dice))
        if not first.done():
            await self.attempt(job, dice)
        await first

    async def attempt(self, job: Job, dice: Random) -> None:
        steps = load.steps(dice)
        patience = load.haste(dice) if dice.random() < load.HASTY else load.CLIENT_TIMEOUT
        while not (open_to_it := [it for it in self.stations if job.principal in it.principals and it.is_up()]):
            await asyncio.sleep(0.01)
        if job.ended("ok"):
            return
        station = dice.choice(open_to_it)
        meta = {"soak/steps": steps, "soak/attempt": len(job.attempts), "gerbang/conversation": job.conversation}
        if job.tool == "keyed":
            meta["gerbang/idempotency-key"] = f"job-{job.id}"
        job.attempts.append(attempt := Attempt(station.name, time.time()))
        assert station.link
        try:
            params = {"name": job.tool, "arguments": {"id": job.id}, "_meta": meta}
            read(await station.link.call(job.principal, params, patience), attempt)
        except TimeoutError:
            attempt.ending = "gave up"
        except ConnectionError:
            attempt.ending = "lost"
        attempt.ended = time.time()

    async def kill(self, count: int) -> None:
        """Spreads the kills over the load, all but its very end, when too few calls may be left to hit."""
        dice = Random(f"{self.seed} kills")
        for due in sorted(dice.uniform(0, 0.97 * self.calls) for _ in range(count)):
            while len(self.jobs) < due or not (busy := [it for it in self.stations if it.is_busy()]):
                await asyncio.sleep(0.005)
            dice.choice(busy).kill()


def is_left_to_operator(job: Job) -> bool:
    return job.attempts[-1].ending == "unknown" and time.time() > job.ended("unknown")[0].ended + BEARS_UNKNOWN


def read(reply: dict, attempt: Attempt) -> None:
    if "error" in reply:
        attempt.ending, attempt.text = "protocol error", reply["error"]["message"]
        return
    outcome = reply["result"].get("_meta", {}).get("gerbang/outcome", {"status": "ok"})
    attempt.ending, attempt.call, attempt.replayed = (
        outcome["status"],
        outcome.get("call"),
        bool(outcome.get("replayed")),
    )
    attempt.text = reply["result"]["content"][0]["text"]
