"""status, show, history and the dashboard, on a small bus and on a large and old one."""

import statistics
import time
from functools import partial

from tests.console.dashboard.served import Served
from tests.harness.cluster import Cluster
from tests.harness.team import Team
from wakebus.console.dashboard.snapshot import FRESH_SECONDS

RUNS = 5

# A quarter each of requests, acks, answers and reports. seat0 leads, and sends every request.
OLD_MAIL = """
    SET session_replication_role = replica;
    INSERT INTO wakebus.agent_org_handoff (
        sender, recipient, kind, body, reply_to, causes, seen, unread, outcome,
        created_at, closed_at)
    SELECT CASE n % 4 WHEN 1 THEN 'seat0' WHEN 2 THEN 'wakebus' ELSE worker END,
        CASE n % 4 WHEN 1 THEN worker ELSE 'seat0' END,
        (ARRAY['report', 'request', 'ack', 'answer'])[n % 4 + 1],
        'Message ' || n || ' about ' || repeat(md5(n::text) || ' ', 6),
        CASE WHEN n % 4 > 1 THEN n - n % 4 + 1 END, CASE WHEN n % 2 = 1 THEN ARRAY[0] END,
        true, false, CASE n % 4 WHEN 1 THEN 'answered' END, at, CASE n % 4 WHEN 1 THEN at END
    FROM generate_series(1, {messages}) AS n,
        LATERAL (SELECT 'seat' || n / 4 % {seats}, now() - ({messages} - n) * interval '5s')
            AS it (worker, at);
    INSERT INTO wakebus.session (
        seat, host, origin, token_hash, capped, nudgeable, running, ended_at, input_tokens)
    SELECT 'seat' || n % {seats}, 'old', 'boot', '', true, false, false, now(), n % 5000
    FROM generate_series(1, {messages} / 4) AS n;
    INSERT INTO wakebus.seat_usage
    SELECT seat, 'model', count(*), sum(input_tokens), 0, 1.5, true
    FROM wakebus.session GROUP BY seat;
    INSERT INTO wakebus.canary_run (canary, status, latency_ms)
    SELECT 'claim', 'ok', 5 FROM generate_series(1, {messages} / 50);
    INSERT INTO wakebus.model_call (
        at, seat, key, requests, tasks, model, input_tokens, cache_read_tokens, cache_write_tokens,
        output_tokens, usd, bus_tokens_before, bus_usd_before, seat_tokens_before, seat_usd_before)
    SELECT now() - ({messages} / 4 - n) * interval '20s', 'seat' || n % {seats}, n, '{{}}', '{{}}',
        'model', 1000, 0, 0, 0, 0.01, 1000 * n, 0.01 * n, n / {seats} * 1000, n / {seats} * 0.01
    FROM generate_series(1, {messages} / 4) AS n;
    RESET session_replication_role"""


def median_ms(step, pause=0):
    times = []
    for _ in range(RUNS):
        time.sleep(pause)
        began = time.perf_counter()
        step()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def measure(team, seats, messages):
    team.up([f"seat{number}" for number in range(seats)], max_sessions=1)
    with team.bus.caller.connection.unhurried():
        team.sql(OLD_MAIL.format(seats=seats, messages=messages))
        team.sql("VACUUM ANALYZE")
    asked = team.bus.handoff("seat0", "Go").id
    lead = team.booted("seat0")
    lead.bus.inbox()
    for number in range(1, seats // 10):
        lead.bus.handoff(f"seat{number}", "Your part")
    team.settle()

    print(f"{seats:,} seats, {messages:,} old messages, {seats // 10:,} open requests")
    for arguments in (
        ["inbox", "--peek"],  # the least that a command costs
        ["status"],
        ["status", "--json"],
        ["show", asked],
        ["show", 1],
        ["history"],
        ["history", "--to", "seat7"],
        ["history", "found nowhere"],
        ["history", "abcdefabc"],
    ):
        taken = median_ms(partial(team.cw, *arguments))
        print(f"  cw {' '.join(map(str, arguments))}: {taken:.0f} ms")
    served = Served(team)
    for path in (
        *("/", "/tasks", "/mail", "/mail?q=nowhere", f"/mail/{asked}", "/mail/1"),
        *("/seats", "/spend", "/health", "/metrics"),
    ):
        served.read(path).raise_for_status()
        taken = median_ms(partial(served.read, path), pause=FRESH_SECONDS)
        print(f"  GET {path}: {taken:.0f} ms")


def main():
    with Cluster() as cluster:
        for seats, messages in ((10, 100), (10_000, 1_000_000)):
            with cluster.database() as url, Team(cluster.folder / str(seats), url) as team:
                measure(team, seats, messages)


if __name__ == "__main__":
    main()
