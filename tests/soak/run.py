"""Six months of a busy pipeline in a few minutes, with Gerbang and then without. Exits 1 on any miss."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

import load
import report
from agents import AGENTS, Crowd
from audit import Audit, Store
from desk import Desk
from journal import Journal
from links import Http, StatelessHttp, Stdio
from report import Table
from stations import BareServer, Station

HERE = Path(__file__).resolve().parent
CALLS, CALLS_PER_KILL = 110_000, 110
# Gerbang promises that a dead gateway's writes are `unknown` within this time.
SETTLES = 5.0


def server_command(journal: Journal) -> list[str]:
    return [sys.executable, "-I", "-S", str(HERE / "server.py"), str(journal.path), *load.TOOLS]


async def drive(
    stations: list[Station], desk: Desk | None, journal: Journal, options: argparse.Namespace
) -> list[load.Job]:
    """Returns once the load is done and every process has ended."""
    crowd = Crowd(stations, options.calls, options.seed, options.conversations)
    async with asyncio.TaskGroup() as group:
        keepers = [group.create_task(station.keep_up(journal.path.parent)) for station in stations]
        while not all(station.is_up() for station in stations):
            await asyncio.sleep(0.01)
        killer = group.create_task(crowd.kill(options.kills))
        if desk:
            group.create_task(desk.work())
        await crowd.work()
        killer.cancel()
        if desk:
            desk.is_on_duty = False
            await asyncio.sleep(SETTLES)
        for keeper in keepers:
            keeper.cancel()
    async with asyncio.timeout(SETTLES):
        while journal.living_servers():
            await asyncio.sleep(0.05)
    return crowd.jobs


async def with_gerbang(table: Table, folder: Path, options: argparse.Namespace) -> None:
    journal, config, began = Journal(folder / "journal.jsonl"), folder / "gerbang.toml", time.monotonic()
    config.write_text(load.config(server_command(journal)))
    gerbang = [str(options.gerbang), "--config", str(config)]
    serve = [*gerbang, "serve", "--json", "--listen", "127.0.0.1:0"]
    stations = [Station(f"stdio-{it}", [*gerbang, "run", "--as", it], Stdio, (it,)) for it in load.PRINCIPALS]
    stations += [Station("http", serve, Http, load.PRINCIPALS)]
    stations += [Station("http-stateless", serve, StatelessHttp, load.PRINCIPALS)]
    desk = Desk(gerbang, journal, options.seed)
    jobs = await drive(stations, desk, journal, options)
    store = Store(folder / "gerbang.db", await desk.unknown())
    audit = Audit(jobs, journal, store)

    table.heading(f"Through {len(stations)} gateways on one store ({time.monotonic() - began:.0f} s)")
    report.load_and_faults(table, jobs, journal)
    table.at_least("SIGKILLs with calls in flight", sum(station.kills for station in stations), options.kills)
    table.at_least(
        "tool timeouts of a write", sum(row.status == "timeout" and bool(row.late) for row in store.rows.values())
    )
    table.note("requests refused by an open breaker", report.endings(jobs)["circuit_open"])

    table.heading("What became of the writes")
    table.at_least("acknowledged", sum(bool(job.ended("ok")) for job in audit.writes))
    table.at_least("replayed answers", sum(attempt.replayed for job in jobs for attempt in job.attempts))
    table.at_least("late results", store.late_results)
    for verdict in ("--ran", "--not-run"):
        table.at_least(f"resolved with {verdict}", desk.resolved[verdict])
    table.at_least("left as unknown", len(store.unknown))

    table.heading("Must be 0")
    offenders = audit.offenders()
    for name, broken in offenders.items():
        table.none(name, len(broken))
    table.none("left running", len(store.running))
    table.none("unknown writes that could not be resolved", len(desk.refusals))
    table.none("gateways that ended by themselves", sum(station.ended_unasked for station in stations))
    table.none("faults found by integrity_check", len(store.damage))
    for cause, count in audit.duplicate_causes().most_common():
        print(f"  {count:,} duplicates: {cause}")
    stories = [f"{name}: {audit.story(job)}" for name, broken in offenders.items() for job in broken]
    stories += [f"left running: {call}" for call in store.running] + desk.refusals + store.damage
    (folder / "misses.txt").write_text("".join(f"{story}\n\n" for story in stories))


async def without_gerbang(table: Table, folder: Path, options: argparse.Namespace) -> None:
    journal, began = Journal(folder / "journal-bare.jsonl"), time.monotonic()
    stations: list[Station] = [
        BareServer(f"bare-{number}", server_command(journal), Stdio, load.PRINCIPALS) for number in range(4)
    ]
    jobs = await drive(stations, None, journal, options)
    table.heading(f"The same load without Gerbang ({time.monotonic() - began:.0f} s)")
    report.load_and_faults(table, jobs, journal)
    table.at_least("connections cut with calls in flight", sum(station.kills for station in stations), options.kills)
    table.at_least("duplicate effects", journal.duplicates())


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gerbang", metavar="PATH", type=Path, default=HERE.parents[1] / "target/release/gerbang")
    parser.add_argument("--calls", metavar="N", type=int, default=CALLS, help="not counting retries (%(default)s)")
    parser.add_argument("--kills", metavar="N", type=int, help=f"default: one for every {CALLS_PER_KILL} calls")
    parser.add_argument("--seed", metavar="N", type=int, default=1, help="fixes the script, though not the timing")
    parser.add_argument("--conversations", metavar="N", type=int, default=AGENTS, help="default: one for each agent")
    options = parser.parse_args()
    options.gerbang = options.gerbang.resolve()
    if not options.gerbang.is_file():
        parser.error(f"{options.gerbang} does not exist. Run `cargo build --release`, or give --gerbang")
    if options.kills is None:
        options.kills = options.calls // CALLS_PER_KILL
    return options


async def main(options: argparse.Namespace) -> int:
    table, folder = Table(), Path(tempfile.mkdtemp(prefix="gerbang-soak-"))
    print(f"Seed {options.seed}, working in {folder}", flush=True)
    await with_gerbang(table, folder, options)
    await without_gerbang(table, folder, options)
    if table.misses:
        print(f"\nFAILED. The store, the journals and each call's story (misses.txt) are kept in {folder}")
        return 1
    shutil.rmtree(folder)
    print("\nPassed.")
    return 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(parse())))
