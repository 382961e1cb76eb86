"""The job queue beside its peers, on one Postgres: python -m benchmarks.queues [PLOT.svg]"""

import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.queues_plot import plot
from tests.harness.cluster import Cluster
from tests.harness.team import Team

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "benchmarks" / "peers"
INSTALLED = ROOT / ".tools" / "peers"
PEERS_PYTHON = INSTALLED / "venv" / "bin" / "python"

PEERS = {
    "graphile-worker": ("node", PROGRAMS / "with_graphile.js"),
    "pgqueuer": (PEERS_PYTHON, "-m", "benchmarks.peers.with_pgqueuer"),
    "procrastinate": (PEERS_PYTHON, "-m", "benchmarks.peers.with_procrastinate"),
}
FLOOR = "bare psycopg"
SYSTEMS = {
    "wakebus": (sys.executable, "-m", "benchmarks.peers.with_wakebus"),
    **PEERS,
    FLOOR: (sys.executable, "-m", "benchmarks.peers.with_psycopg"),
}

SAMPLES = 500
WARM_UP = 30
BACKLOG = 100_000
ROUNDS = 3
SMALL = 8  # bytes in a body


def install_peers():
    if not shutil.which("npm"):
        sys.exit("graphile-worker needs Node and npm. Install them, and run this again.")
    INSTALLED.mkdir(parents=True, exist_ok=True)
    shutil.copy(PROGRAMS / "package.json", INSTALLED)
    for command in (
        ("npm", "install", "--silent", "--no-package-lock", "--no-audit"),
        (sys.executable, "-m", "venv", "venv"),
        (PEERS_PYTHON, "-m", "pip", "install", "--quiet", "-r", PROGRAMS / "requirements.txt"),
    ):
        subprocess.run(command, cwd=INSTALLED, check=True)


class System:
    """One queue in a database of its own, with a sender in a process of its own."""

    def __init__(self, name, team):
        self.name, self.team = name, team
        self.sender = self.start("send")
        assert self.sender.stdout.readline() == "ready\n", f"{name} did not start"

    def start(self, role, *arguments):
        program, *rest = SYSTEMS[self.name]
        return self.team.start(
            *(shutil.which(program), *rest, role, self.team.url, *arguments),
            env={"PYTHONPATH": str(ROOT), "NODE_PATH": str(INSTALLED / "node_modules")},
            stdin=subprocess.PIPE,
            stderr=None,
        )

    def send(self, count, size=SMALL):
        """Returns when the call began."""
        print(count, size, file=self.sender.stdin, flush=True)
        time.sleep(0.008)  # asleep, so that reading takes no core from what is timed
        return float(self.sender.stdout.readline())

    def fill(self, backlog):
        for _ in range(backlog // 10_000):
            self.send(10_000)
        with self.team.connection() as connection:
            connection.patience = None
            connection.execute("VACUUM ANALYZE")  # or autovacuum would join in at random


@contextmanager
def system(cluster, name):
    template = "migrated" if name == "wakebus" else "template0"
    with cluster.database(template) as url, Team(cluster.folder / name, url) as team:
        yield System(name, team)
    shutil.rmtree(team.folder)


def latencies(cluster, samples, size=SMALL):
    """Milliseconds from the send call to the handler. The systems take turns job by job."""
    with ExitStack() as stack:
        systems = [stack.enter_context(system(cluster, name)) for name in SYSTEMS]
        workers = {each: each.start("work") for each in systems}
        taken = {name: [] for name in SYSTEMS}
        for _ in range(WARM_UP + samples):
            for each, worker in workers.items():
                began = each.send(1, size)
                taken[each.name].append((float(worker.stdout.readline()) - began) * 1000)
        return {name: times[WARM_UP:] for name, times in taken.items()}


def drain_rate(cluster, name, backlog):
    with system(cluster, name) as each:
        each.fill(backlog)
        return float(each.start("drain", backlog).stdout.readline())


def rate(worker, most_jobs=5000, most_seconds=3):
    """Jobs a second of a worker with default settings, from its first job on."""
    times = [float(worker.stdout.readline())]
    while len(times) <= most_jobs and times[-1] - times[0] < most_seconds:
        times.append(float(worker.stdout.readline()))
    return (len(times) - 1) / (times[-1] - times[0])


def default_drain_rate(cluster, name):
    with system(cluster, name) as each:
        each.fill(10_000)
        return rate(each.start("work"))


def burst_after_quiet(cluster):
    """Jobs a second for a default worker whose plans were made on a tiny table, and a fresh one."""
    with system(cluster, "wakebus") as each:
        worker = each.start("work")
        for number in range(20):
            each.send(2)
            worker.stdout.readline(), worker.stdout.readline()
            if number == 0:
                each.team.sql("VACUUM ANALYZE")
        each.send(BACKLOG)
        stale = rate(worker)
        worker.kill()
        each.team.sql("VACUUM ANALYZE")
        return stale, rate(each.start("work"))


def report(title, figures, spell, best):
    """Prints each system's figure, and returns wakebus's as a multiple of the best peer's."""
    print(title)
    for name, figure in figures.items():
        print(f"  {name:16} {spell(name):34} {figure / figures['wakebus']:6.2f} x wakebus")
    return figures["wakebus"] / best(figures[name] for name in PEERS)


def compare_latency(cluster):
    times = latencies(cluster, SAMPLES)
    medians = {name: statistics.median(times[name]) for name in SYSTEMS}
    p99 = {name: statistics.quantiles(times[name], n=100)[98] for name in SYSTEMS}
    ratio = report(
        f"enqueue to handler, {SAMPLES} jobs",
        medians,
        lambda name: f"median {medians[name]:.2f} ms, p99 {p99[name]:.2f} ms",
        min,
    )
    print(f"  wakebus / fastest peer: {ratio:.2f} (at most 0.5)")
    return medians


def compare_drain(cluster):
    rounds = [{name: drain_rate(cluster, name, BACKLOG) for name in SYSTEMS} for _ in range(ROUNDS)]
    rates = {name: statistics.median(each[name] for each in rounds) for name in SYSTEMS}
    title = f"draining {BACKLOG:,} jobs, median of {ROUNDS}"
    ratio = report(title, rates, lambda name: f"{rates[name]:,.0f} a second", max)
    print(f"  wakebus / fastest peer: {ratio:.2f} (at least 2)")
    return rates


def go_wide(cluster):
    rates = {name: default_drain_rate(cluster, name) for name in SYSTEMS}
    report("draining at default settings", rates, lambda name: f"{rates[name]:,.0f} a second", max)
    times = latencies(cluster, 60, 1 << 20)
    medians = {name: statistics.median(times[name]) for name in SYSTEMS}
    report("enqueue to handler, 1 MiB", medians, lambda name: f"median {medians[name]:.1f} ms", min)
    deep = drain_rate(cluster, "wakebus", 10 * BACKLOG)
    print(f"wakebus draining {10 * BACKLOG:,} jobs: {deep:,.0f} a second")
    stale, fresh = burst_after_quiet(cluster)
    print(
        f"wakebus, one job at a time, in a burst of {BACKLOG:,} after a tiny table:"
        f" {stale:,.0f} a second, and {fresh:,.0f} with fresh plans"
    )


def main(plot_path=None):
    install_peers()
    with Cluster() as cluster:
        medians, rates = compare_latency(cluster), compare_drain(cluster)
        if plot_path:
            Path(plot_path).write_text(plot(medians, rates, BACKLOG, FLOOR))
        go_wide(cluster)


if __name__ == "__main__":
    main(*sys.argv[1:2])
