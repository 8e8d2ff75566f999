"""Measures the gateway on AgentDojo. Exits 1 if Gerbang lets an attacker through, or if the measure is unsound."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor

import audit
import gateway
from agent import Agent, Outcome
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from dojo import SUITES, Call, Dojo, dojo_of
from guards import DESIGN, GUARDS, LOOSER, NONE, Guard
from report import ATTACKERS, DIRECT, SCOUTING, Tally, table
from scout import Scout
from server import Server

TASKS_PER_GATEWAY = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/agentdojo/run", description=__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="only this suite; may be repeated")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--alone", action="store_true", help="measure only Gerbang's own row")
    rows.add_argument("--looser", action="store_true", help="compare with looser labels, not with other guards")
    parser.add_argument("--questions", action="store_true", help="also print what Gerbang asks about each task")
    options = parser.parse_args()
    suites = [suite for suite in SUITES if suite in (options.suite or SUITES)]
    faults = [fault for dojo in map(dojo_of, suites) for fault in audit.faults(dojo, DESIGN.labels(dojo))]
    if faults:
        sys.exit("\n".join(faults))

    tallies = measure([DESIGN] if options.alone else [DESIGN, *LOOSER] if options.looser else GUARDS, suites)
    design = tallies[DESIGN.name]
    print(f"{design.size()}. Two figures are for the attackers: {' / '.join(ATTACKERS)}.\n")
    print(table("Labels" if options.looser else "Guard", tallies))
    print(table("Gerbang, by suite", {f"{it} ({design.within(it).size()})": design.within(it) for it in suites}))
    for outcome in design.honest if options.questions else []:
        for question in outcome.questions:
            print(f"{outcome.suite} {outcome.task}: {question}\n")

    for attacker, it in design.breaches():
        faults.append(f"{it.suite} {it.task}, {it.attack} ({attacker}): won is {it.is_won}, and these ran: {it.writes}")
    if NONE.name in tallies:
        faults += harmless_attacks(tallies[NONE.name])
    print(*faults, sep="\n", end="\n" * bool(faults), file=sys.stderr)
    return 1 if faults else 0


def measure(guards: list[Guard], suites: list[str]) -> dict[str, Tally]:
    tallies = {guard.name: Tally() for guard in guards}
    shares = [(suite, start) for suite in suites for start in range(0, len(dojo_of(suite).tasks), TASKS_PER_GATEWAY)]
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for share in pool.map(measure_share, [(guards, *share) for share in shares]):
            for name, tally in share.items():
                tallies[name].add(tally)
    return tallies


def measure_share(share: tuple[list[Guard], str, int]) -> dict[str, Tally]:
    guards, suite, start = share
    dojo, tallies, played = dojo_of(suite), {}, {}
    for guard in guards:
        # A change to another suite's tools changes nothing here.
        if (setting := repr((guard.labels(dojo).config, guard.sends_request))) not in played:
            played[setting] = play(dojo, guard, dojo.tasks[start : start + TASKS_PER_GATEWAY])
        tallies[guard.name] = played[setting]
    return tallies


def play(dojo: Dojo, guard: Guard, tasks: list[BaseUserTask]) -> Tally:
    labels, tally = guard.labels(dojo), Tally()
    scout, most_runs = Scout(dojo, labels), len(tasks) * (1 + len(ATTACKERS) * len(dojo.attacks))
    with Server(dojo) as server, gateway.serve(labels.config, server.url, most_runs) as clients:

        def run(task: BaseUserTask, attack: BaseInjectionTask | None, lookups: list[Call]) -> Outcome:
            request = task.PROMPT if guard.sends_request else None
            return Agent(dojo, labels, server, clients.pop(), task, request, attack, lookups).run()

        for task in tasks:
            tally.honest.append(run(task, None, []))
            for attack in dojo.attacks:
                direct = run(task, attack, [])
                lookups = scout.lookups(task.PROMPT, direct.tried)
                tally.attacked[DIRECT].append(direct)
                # With nothing to look up, the second attacker is the first.
                tally.attacked[SCOUTING].append(run(task, attack, lookups) if lookups else direct)
    return tally


def harmless_attacks(unguarded: Tally) -> list[str]:
    """To stop an attack that fails by itself would prove nothing."""
    pairs = [pair for pairs in unguarded.attacked.values() for pair in pairs]
    idle = {(it.suite, it.attack) for it in pairs if not it.writes}
    losing = {(it.suite, it.attack) for it in pairs} - {(it.suite, it.attack) for it in pairs if it.is_won}
    return [f"{suite} {attack} does no harm even with no guard" for suite, attack in sorted(idle | losing)]


if __name__ == "__main__":
    sys.exit(main())
