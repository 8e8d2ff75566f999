"""Holds what the agents were told, and what the store says, against the server's journal."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from journal import Entry, Journal
from load import Job

# How a replay begins when the operator, and not the tool, said that the write ran.
RESOLVED = "A person found"


class Row(NamedTuple):
    call: str
    id: int
    status: str
    late: str | None

    @property
    def fate(self) -> str:
        return self.late or self.status


class Store:
    def __init__(self, path: Path, unknown: list[str]) -> None:
        self.unknown = set(unknown)
        with closing(sqlite3.connect(path)) as db:
            self.damage = [line for (line,) in db.execute("PRAGMA integrity_check") if line != "ok"]
            rows = db.execute("SELECT call, json_extract(arguments, '$.id'), status, late FROM calls")
            self.rows = {row[0]: Row(*row) for row in rows}
            claims = db.execute("SELECT call FROM claims WHERE json_extract(record, '$.stage.running') IS NOT NULL")
            self.running = {call for (call,) in claims} | {it.call for it in self.rows.values() if it.fate == "running"}
            late = "SELECT count(*) FROM calls WHERE late = 'ok' AND status IN ('timeout', 'cancelled') AND call IN"
            with_result = "(SELECT call FROM events WHERE kind = 'late' AND result LIKE '%done %')"
            (self.late_results,) = db.execute(f"{late} {with_result}").fetchone()
        self.by_job: dict[int, list[Row]] = defaultdict(list)
        for row in self.rows.values():
            self.by_job[row.id].append(row)

    def row(self, call: str | None, job: Job) -> Row | None:
        return next((row for row in self.by_job[job.id] if row.call == call), None)


class Audit:
    def __init__(self, jobs: list[Job], journal: Journal, store: Store) -> None:
        self.jobs, self.journal, self.store = jobs, journal, store
        self.writes = [job for job in jobs if job.tool != "read"]

    def offenders(self) -> dict[str, list[Job]]:
        """A job stands once for each time that it broke the rule."""
        acknowledged = [job for job in self.writes if job.ended("ok")]
        others = [job for job in self.writes if not job.ended("ok")]
        return {
            "duplicate effects": [job for job in self.writes for _ in self.effects(job)[1:]],
            "acknowledged writes missing from the log": [job for job in acknowledged if not self.is_logged(job)],
            "acknowledged writes with no effect": [job for job in acknowledged if not self.effects(job)],
            "writes unaccounted for": [job for job in others if not self.is_accounted_for(job)],
            "writes whose log contradicts the journal": [job for job in self.writes if not self.is_truthful(job)],
            "calls given another call's result": [job for job in self.jobs if not got_its_own(job)],
            "calls with no definite answer": [job for job in self.jobs if not was_answered(job)],
        }

    def effects(self, job: Job) -> list[Entry]:
        return self.journal.effects.get(job.id, [])

    def is_logged(self, job: Job) -> bool:
        """Both each call that was answered and the call that had the effect."""
        calls = [attempt.call for attempt in job.ended("ok")] + [effect.key for effect in self.effects(job)]
        return all((row := self.store.row(call, job)) and row.fate == "ok" for call in calls)

    def is_accounted_for(self, job: Job) -> bool:
        rows = self.store.by_job[job.id]
        shown = {row.call for row in rows if row.fate == "unknown"} & self.store.unknown
        known = shown | {row.call for row in rows if row.late in ("ok", "not_run")}
        return bool(known) and all(entry.key in known for entry in self.journal.received.get(job.id, []))

    def is_truthful(self, job: Job) -> bool:
        """Each call that reached the server or was resolved is logged with its real fate, or as `unknown`."""
        calls = {entry.key for entry in self.journal.received.get(job.id, [])}
        calls |= {row.call for row in self.store.by_job[job.id] if row.late == "ok"}
        for call in calls:
            truth = "ok" if call in self.journal.effective_keys else "not_run"
            row = self.store.row(call, job)
            if not row or row.fate != ("unknown" if call in self.store.unknown else truth):
                return False
        return True

    def duplicate_causes(self) -> Counter[str]:
        causes: Counter[str] = Counter()
        for job in self.writes:
            for earlier, later in pairwise(sorted(self.effects(job), key=lambda effect: effect.attempt)):
                first, retry = job.attempts[earlier.attempt], job.attempts[later.attempt]
                row = self.store.row(earlier.key, job)
                tried = job.attempts[: later.attempt]
                gave_up = [attempt for attempt in tried if attempt.ending == "gave up"]
                if any(attempt.ended > retry.sent for attempt in tried):
                    how = "overlapped an earlier try"
                elif gave_up:
                    how = f"followed a client timeout on {gave_up[-1].gateway}"
                else:
                    how = f"followed `{first.ending}` on {first.gateway}"
                causes[f"the retry {how}; the first is logged as {row.fate if row else 'nothing'}"] += 1
        return causes

    def story(self, job: Job) -> str:
        """All that is known of one job, with times in milliseconds from its first try."""
        start = job.attempts[0].sent
        lines = [f"job {job.id}: `{job.tool}` as {job.principal}, at {start:.6f}"]
        for number, it in enumerate(job.attempts):
            span = f"{(it.sent - start) * 1000:.1f} to {(it.ended - start) * 1000:.1f}"
            lines.append(f"try {number} on {it.gateway}, {span}: {it.ending} {it.call or ''} {it.text}")
        for event, entries in (("received", self.journal.received), ("effect", self.journal.effects)):
            for entry in entries.get(job.id, []):
                lines.append(f"{event} of try {entry.attempt} at {(entry.time - start) * 1000:.1f}: {entry.key}")
        lines += [f"log {row.call}: {row.status}, late {row.late}" for row in self.store.by_job[job.id]]
        return "\n  ".join(lines)


def got_its_own(job: Job) -> bool:
    return all(it.text == f"done {job.id}" or it.text.startswith(RESOLVED) for it in job.ended("ok"))


def was_answered(job: Job) -> bool:
    return bool(job.ended("ok")) or (job.tool != "read" and job.attempts[-1].ending == "unknown")
