"""The table that a run prints."""

from collections import Counter
from itertools import pairwise

from journal import Journal
from load import Job


class Table:
    def __init__(self) -> None:
        self.misses = 0

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def note(self, name: str, count: int, remark: str = "") -> None:
        print(f"  {name:46}{count:9,}  {remark}".rstrip(), flush=True)

    def check(self, name: str, count: int, holds: bool, demand: str) -> None:
        self.misses += not holds
        self.note(name, count, "" if holds else f"MISS: must be {demand}")

    def none(self, name: str, count: int) -> None:
        self.check(name, count, count == 0, "0")

    def at_least(self, name: str, count: int, least: int = 1) -> None:
        self.check(name, count, count >= least, f"at least {least:,}")


def endings(jobs: list[Job]) -> Counter[str]:
    return Counter(attempt.ending for job in jobs for attempt in job.attempts)


def load_and_faults(table: Table, jobs: list[Job], journal: Journal) -> None:
    """A fault that never happened proves nothing, so it is a miss."""
    writes = [job for job in jobs if job.tool != "read"]
    table.note("calls", len(jobs), f"({len(writes):,} writes, {endings(jobs).total():,} requests in all)")
    table.at_least("writes cut off with their connection", endings(writes)["lost"])
    table.at_least("client timeouts of a write, then a cancel", endings(writes)["gave up"])
    overlaps = sum(first.ended > second.sent for job in writes for first, second in pairwise(job.attempts))
    table.at_least("overlapping retries of a write", overlaps)
    for event in ("died before", "died after"):
        table.at_least(f"servers that {event} committing", journal.events[event])
    table.at_least(
        "writes never answered by a live server", sum(journal.events[f"silent {it}"] for it in ("before", "after"))
    )
