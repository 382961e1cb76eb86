"""The supervisor's speed, memory and false alarms, on a real bus that carries traffic.

Usage: python -m benchmarks.supervision [CYCLES]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pathlib import Path

import psutil

from tests.harness.cluster import Cluster
from tests.harness.team import Team
from tests.supervisor.fake_github import FakeGitHub
from tests.supervisor.watched import ECHO, Watched, copy_code
from wakebus.host.daemons import find_daemon

SEATS = 10_000

# A tenth of the seats have a live session and an open request, and a tenth have unread mail.
CROWD = f"""
    SET search_path = wakebus;
    INSERT INTO seat (name, host) SELECT 'seat' || n, 'alpha' FROM generate_series(1, {SEATS}) n;
    INSERT INTO session (seat, host, origin, token_hash, capped, nudgeable, running)
    SELECT 'seat' || n, 'alpha', 'boot', '', false, false, true
    FROM generate_series(10, {SEATS}, 10) n;
    SET session_replication_role = replica;
    INSERT INTO agent_org_handoff (sender, recipient, kind, body, seen, unread, outcome, remind_at)
    SELECT 'operator', 'seat' || n, 'request', 'work', true, round = 1 AND n % 10 = 1,
        CASE WHEN round > 1 OR n % 10 > 1 THEN 'answered' END, now() + interval '1 day'
    FROM generate_series(1, {SEATS}) n, generate_series(1, 20) round;
    UPDATE agent_org_handoff SET created_at = now() + interval '1 day' WHERE unread;
    ANALYZE"""

TIME_THE_SWEEP = """
import time
from wakebus.home.location import load_config
from wakebus.supervisor.checks.sweep import sweep
from wakebus.supervisor.context import Context
context = Context(*load_config())
for _ in range(7):
    began = time.perf_counter()
    assert sweep(context).status == "ok"
    print(time.perf_counter() - began)
"""


@contextmanager
def watched_bus(cluster: Cluster) -> Iterator[Watched]:
    with (
        ExitStack() as stack,
        tempfile.TemporaryDirectory(prefix="wb-", dir="/tmp") as folder,
        cluster.database() as url,
        Team(Path(folder).resolve(), url) as team,
        closing(FakeGitHub()) as github,
    ):
        watched = Watched(team, github, copy_code(team.folder / "code"))
        watched.canaries = {name: {} for name in watched.canaries}
        watched.seats["echo"] = ECHO
        watched.settings["wake_limit"] = "100000/1h"
        yield watched
        stack.enter_context(redirect_stdout(None))  # The harness prints a log as it closes.


def full_cycle(watched: Watched) -> None:
    watched.up()
    seconds = []
    for _ in range(7):
        began = time.perf_counter()
        watched.cycle(0)
        seconds.append(time.perf_counter() - began)
    print(f"A healthy full cycle: median {statistics.median(seconds):.2f} s (target: under 5 s)")


def large_sweep(watched: Watched) -> None:
    watched.up()
    with watched.team.connection() as connection:
        connection.execute(CROWD)
    output, errors = watched.team.start(sys.executable, "-c", TIME_THE_SWEEP).communicate()
    assert not errors, errors
    median = statistics.median(map(float, output.split()))
    print(f"A sweep over {SEATS:,} seats: median {median * 1000:.0f} ms (target: under 1 s)")


def soak(watched: Watched, cycles: int) -> None:
    team = watched.team
    watched.canaries = {name: {"every": "500ms"} for name in watched.canaries}
    watched.supervisor["sweep"] = {"every": "500ms"}
    watched.up(monitor=True)
    monitor = psutil.Process(find_daemon(team.home, "monitor").pid)
    runs = "SELECT count(*) FROM wakebus.canary_run GROUP BY canary ORDER BY 1"
    requests = peak = 0
    while len(counts := team.sql(runs)) < 5 or counts[0][0] < cycles:
        team.bus.ask("echo", "work", timeout=60)
        requests += 1
        peak = max(peak, monitor.memory_info().rss)
    [(misses,)] = team.sql("SELECT count(*) FROM wakebus.canary_run WHERE status <> 'ok'")
    state = (team.home.path / "supervisor/state.json").stat().st_size
    print(
        f"{cycles} cycles beside {requests} requests: "
        f"{len(watched.issues())} incidents and {misses} misses (target: none)"
    )
    print(f"The supervisor's memory: at most {peak / 1e6:.0f} MB (target: under 100 MB)")
    print(f"Its state file: {state:,} bytes")


def main(cycles: int = 300) -> None:
    with Cluster() as cluster:
        for measure in (full_cycle, large_sweep, lambda watched: soak(watched, cycles)):
            with watched_bus(cluster) as watched:
                measure(watched)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
