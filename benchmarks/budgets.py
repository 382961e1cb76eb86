"""Recording a model call and checking its budgets, at first and with a million on record."""

import statistics
import time
from contextlib import ExitStack, closing

from benchmarks.waking import project
from tests.harness.cluster import Cluster
from tests.sql.stage import ENGINE, Stage

RUNS = 500
BUDGETS = ["999999usd/24h", "999999999999tokens/1h"]

_OLD_CALLS = """
    INSERT INTO wakebus.model_call (
        at, seat, key, requests, tasks, model, input_tokens, cache_read_tokens, cache_write_tokens,
        output_tokens, usd, bus_tokens_before, bus_usd_before, seat_tokens_before, seat_usd_before)
    SELECT now() - interval '20 hours' + n * interval '70 ms', 'bob', 'old' || n, '{}', '{}', 'm',
        100, 0, 0, 0, 0.01, 100 * n, 0.01 * n, 100 * n, 0.01 * n
    FROM generate_series(0::bigint, %s - 1) AS n"""


def main():
    with Cluster() as cluster, ExitStack() as stack:
        stages = {}
        for calls in (0, 1_000_000):
            team = stack.enter_context(project(cluster, f"with-{calls}"))
            with team.bus.caller.connection.unhurried():
                team.sql(_OLD_CALLS, calls)
            stage = stages[calls] = stack.enter_context(closing(Stage(team)))
            stage.up({"bob": ENGINE | {"budget": [*BUDGETS]}}, budget=BUDGETS)
            stage.ask("bob", budget="999999usd")

        taken = {calls: [] for calls in stages}
        for _ in range(RUNS):
            for calls, stage in stages.items():
                began = time.perf_counter()
                assert stage.spend("bob", 0.01, 100).halt is None
                taken[calls].append((time.perf_counter() - began) * 1000)
    empty, full = map(statistics.median, taken.values())
    print("One call recorded and checked against five budgets, committed to disk:")
    print(
        f"  {empty:.2f} ms at first, {full:.2f} ms with 1,000,000 calls: {full / empty:.2f} times"
    )


if __name__ == "__main__":
    main()
