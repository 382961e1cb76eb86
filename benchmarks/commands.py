"""`cw` and `rfcgate` as whole processes, beside a Python that does the least of the same."""

import statistics
import subprocess
import sys
import time

from benchmarks.waking import project
from tests.harness.cluster import Cluster
from tests.harness.team import BIN

RUNS = 25
ONE_QUERY = "import psycopg, sys; psycopg.connect(sys.argv[1]).execute('SELECT 1').fetchall()"


def medians(team, commands):
    """`commands` maps names to argv and extra variables. They take turns, to share any noise."""
    taken = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, (argv, variables) in commands.items():
            began = time.perf_counter()
            subprocess.run(
                argv, cwd=team.project, env=team.env | variables, capture_output=True, check=True
            )
            taken[name].append((time.perf_counter() - began) * 1000)
    return {name: statistics.median(times) for name, times in taken.items()}


def report(figures):
    (floor_name, floor), *others = figures.items()
    print(f"{floor_name}: {floor:.0f} ms")
    for name, median in others:
        print(f"  {name}: {median:.0f} ms, {median / floor:.2f} times that (at most 1.5)")


def main():
    cw = BIN / "cw"
    with Cluster() as cluster, project(cluster, "t") as team:
        team.up([f"seat{number}" for number in range(10_000)])
        asked = str(team.bus.handoff("seat0", "Go").id)
        session = team.booted("seat0").env
        commands = {
            "a Python that runs one query": ([sys.executable, "-c", ONE_QUERY, team.url], {})
        }
        for who, variables in (("a session", session), ("the operator", {})):
            for arguments in (["handoff", "operator", "Go"], ["reply", asked, "Done"], ["inbox"]):
                commands[f"cw {arguments[0]}, by {who}"] = [cw, *arguments], variables
        report(medians(team, commands))
        helps = {f"{name} --help": ([BIN / name, "--help"], {}) for name in ("cw", "rfcgate")}
        floor = {"a Python that imports click": ([sys.executable, "-c", "import click"], {})}
        report(medians(team, floor | helps))


if __name__ == "__main__":
    main()
