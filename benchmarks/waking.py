"""From a send to the session's process being started, and what an idle listener costs."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg

from benchmarks.spawn_probe import SESSION
from tests.harness.cluster import Cluster
from tests.harness.team import Team, eventually
from wakebus import Bus

ROOT = Path(__file__).parent.parent
SAMPLES = 300  # 15 for each of 20 seats, which the default wake limit allows
PAUSE = 0.03  # lets the last session's end finish, so that each wake starts from idle
IDLE_SECONDS = 60

FLOOR = """
    CREATE TABLE floor (id bigserial PRIMARY KEY, body text, claimed boolean DEFAULT false);
    CREATE FUNCTION ring() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN PERFORM pg_notify('floor', NEW.id::text); RETURN NULL; END $$;
    CREATE TRIGGER ring AFTER INSERT ON floor FOR EACH ROW EXECUTE FUNCTION ring()"""

# Answered requests with their acks, as weeks of traffic leave them.
HISTORY = """
    INSERT INTO wakebus.agent_org_handoff
        (sender, recipient, kind, body, reply_to, seen, unread, quiet, outcome, causes)
    SELECT 'seat' || n * 7 %% 10000, 'seat' || n %% 10000,
        (ARRAY['answer', 'request', 'ack'])[n %% 3 + 1], 'An old message, number ' || n,
        CASE WHEN n %% 3 <> 1 THEN n / 3 * 3 + 1 END, true, false, n %% 3 = 2,
        CASE WHEN n %% 3 = 1 THEN 'answered' END, ARRAY[n]
    FROM generate_series(1::bigint, %s) AS n"""


def start_probe(team, *arguments):
    os.mkfifo(team.project / "gate")
    return team.start(
        *(sys.executable, "-m", "benchmarks.spawn_probe", *arguments),
        env={"PYTHONPATH": str(ROOT)},
        stderr=subprocess.DEVNULL,
    )


def time_until_started(probe, send):
    began = time.perf_counter()
    send()
    # Asleep for a moment, so that reading the probe's line takes no core from what is timed.
    time.sleep(0.005)
    started, token = json.loads(probe.stdout.readline())
    return (started - began) * 1000, token


@contextmanager
def project(cluster, name):
    with cluster.database() as url, Team(cluster.folder / name, url) as team:
        yield team


def floor_sampler(team):
    team.sql(FLOOR)
    probe = start_probe(team, "floor", team.url)
    probe.stdout.readline()
    sender = psycopg.connect(team.url, autocommit=True, prepare_threshold=0)

    def sample(_):
        insert = "INSERT INTO floor (body) VALUES (%s) RETURNING id"
        took, _ = time_until_started(probe, lambda: sender.execute(insert, ("Go",)).fetchone())
        (team.project / "gate").write_text("")
        return took

    return sample


def session_sampler(team):
    """Starts the listener. Each sample times one send, then finishes the session's work for it."""
    probe = start_probe(team, "wakebus")
    eventually(team.bus.listeners)
    session = Bus.connect(team.url)

    def sample(send):
        took, session.caller.credential = time_until_started(probe, send)
        for mail in session.inbox():
            if mail.state == "open":
                session.reply(mail.id, "Done")
        (team.project / "gate").write_text("")
        return took

    return sample


def wakebus_sampler(team, seats, history=0):
    team.write({f"seat{number}": {"command": SESSION} for number in range(seats)})
    with team.bus.caller.connection.unhurried(), team.bus.transaction():
        team.sql("SET LOCAL session_replication_role = replica")  # no trigger: this is the past
        team.sql(HISTORY, history)
    if history:
        with team.bus.caller.connection.unhurried():
            team.sql("VACUUM ANALYZE")
            team.sql("CHECKPOINT")
    sample = session_sampler(team)
    return lambda number: sample(lambda: team.bus.handoff(f"seat{number * 487 % seats}", "Go"))


def take_turns(samplers, count=SAMPLES):
    taken = {name: [] for name in samplers}
    for number in range(count):
        for name, sample in samplers.items():
            time.sleep(PAUSE)
            taken[name].append(sample(number))
    return {
        name: (statistics.median(times), statistics.quantiles(times, n=100)[98])
        for name, times in taken.items()
    }


def idle_costs(cluster, teams):
    """Counts statements from the server's own log."""
    cluster.admin("ALTER SYSTEM SET log_line_prefix = '%d %a: '")
    cluster.admin("ALTER SYSTEM SET log_statement = 'all'")
    cluster.admin("SELECT pg_reload_conf()")
    listeners = {name: psutil.Process(team.listener.pid) for name, team in teams.items()}
    cpu = {name: sum(process.cpu_times()[:2]) for name, process in listeners.items()}
    time.sleep(IDLE_SECONDS)
    log = cluster.postgres.log.read_text()
    for name, process in listeners.items():
        database = teams[name].bus.caller.connection.info.dbname
        print(
            f"idle, {name}: {log.count(f'{database} wakebus ') * 60 / IDLE_SECONDS:.0f} statements"
            f" a minute (at most 10), {process.memory_info().rss / 1e6:.0f} MB (under 60),"
            f" {(sum(process.cpu_times()[:2]) - cpu[name]) * 1000:.0f} ms of CPU"
        )
    cluster.admin("ALTER SYSTEM RESET log_statement")
    cluster.admin("SELECT pg_reload_conf()")


def burst(team, seats=1000):
    before = team.sql("SELECT max(id) FROM wakebus.agent_org_handoff")[0][0]
    began = time.perf_counter()
    with team.bus.transaction():
        for number in range(seats):
            team.bus.handoff(f"seat{number}", "Go")
    committed = time.perf_counter()
    acks = "SELECT count(*) FROM wakebus.agent_org_handoff WHERE id > %s AND kind = 'ack'"
    eventually(lambda: team.sql(acks, before) == [(seats,)])
    done = time.perf_counter()
    print(
        f"one request to each of {seats} seats: all acked {done - began:.2f} s after the first"
        f" send call, {done - committed:.2f} s after the commit (within 1)"
    )


def main():
    with Cluster() as cluster, ExitStack() as stack:
        floor, small, large = (stack.enter_context(project(cluster, n)) for n in ("f", "s", "l"))
        figures = take_turns(
            {
                "bare floor": floor_sampler(floor),
                "20 seats": wakebus_sampler(small, 20),
                "10,000 seats, 1,000,000 old messages": wakebus_sampler(large, 10_000, 1_000_000),
            }
        )
        for name, (median, p99) in figures.items():
            print(f"send to process started, {name}: median {median:.2f} ms, p99 {p99:.2f} ms")
        bare, few, many = (median for median, _ in figures.values())
        print(f"wakebus / floor: {few / bare:.2f}")
        print(f"large / small: {many / few:.2f} (at most 1.2)")
        idle_costs(cluster, {"20 seats": small, "10,000 seats": large})
        burst(large)


if __name__ == "__main__":
    main()
