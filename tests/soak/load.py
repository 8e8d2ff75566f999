"""The script: which calls are made, and what goes wrong with each try. A seed fixes it, though not the timing."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

PRINCIPALS = ("north", "south")
# Each tool's share of the calls, and its settings.
TOOLS = {
    "read": (15, 'effect = "read"'),
    "plain": (35, 'effect = "write"'),
    "once": (12, 'effect = "write"\nonce = "24h"'),
    "outbound": (13, 'effect = "write"\noutbound = true'),
    "destructive": (10, 'effect = "destructive"\ngate = "allow"'),
    "keyed": (15, 'effect = "write"'),
}
TOOL_TIMEOUT = 0.5
CLIENT_TIMEOUT = 5.0
# The mean time that a healthy server takes before it commits, and again before it answers.
WORK = 0.004
# Shares of all tries, retries included.
SERVER_FAULTS = {
    "none": 97.4,
    "slow to commit": 1.0,
    "slow to answer": 1.0,
    "silent before": 0.1,
    "silent after": 0.1,
    "died before": 0.2,
    "died after": 0.2,
}
HASTY, OVERLAPPED = 0.03, 0.03


@dataclass(slots=True)
class Attempt:
    """One request as its agent saw it. It ends in a status, or as `gave up` or `lost`."""

    gateway: str
    sent: float
    ended: float = 0.0
    ending: str = ""
    call: str | None = None
    replayed: bool = False
    text: str = ""


@dataclass(slots=True)
class Job:
    """One logical call, however often it is sent."""

    id: int
    principal: str
    tool: str
    conversation: str = ""
    attempts: list[Attempt] = field(default_factory=list)

    def ended(self, ending: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.ending == ending]


def config(server: list[str]) -> str:
    lines = ['store = "gerbang.db"', 'key_file = "gerbang.key"']
    lines += [f'principals.{name}.key = "key-of-{name}"' for name in PRINCIPALS]
    lines += ["[servers.soak]", f"command = {json.dumps(server)}", "shared = true"]
    lines += ['[servers.soak.tools."*"]', f'timeout = "{TOOL_TIMEOUT * 1000:.0f}ms"', 'abandon = "2s"']
    lines += ['breaker.cooldown = "200ms"']
    lines += [f"[servers.soak.tools.{name}]\n{settings}" for name, (_, settings) in TOOLS.items()]
    return "\n".join(lines) + "\n"


def jobs(count: int, seed: int) -> Iterator[Job]:
    dice, shares = Random(seed), [share for share, _ in TOOLS.values()]
    for number in range(count):
        yield Job(number, dice.choice(PRINCIPALS), dice.choices(list(TOOLS), shares)[0])


def steps(dice: Random) -> list[tuple[float, str]]:
    """What the server does with one request, and how long after it arrives."""
    fault = dice.choices(list(SERVER_FAULTS), list(SERVER_FAULTS.values()))[0]
    slowness = TOOL_TIMEOUT * dice.uniform(0.9, 1.8)
    commit = slowness if fault == "slow to commit" else dice.expovariate(1 / WORK)
    end = commit + (slowness if fault == "slow to answer" else dice.expovariate(1 / WORK))
    if fault.endswith("before"):
        return [(commit, fault)]
    return [(commit, "effect"), (end, fault if fault.endswith("after") else "answer")]


def haste(dice: Random) -> float:
    """About as long as a call takes, so that cancellations and retries often cross its answer."""
    return dice.uniform(0, 6 * WORK)
