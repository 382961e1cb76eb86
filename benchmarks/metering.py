"""The time that metering adds to a model call: a looping engine on a budgeted bus, against bare.

The model answers at once with a read of a file that does not exist, so the time from one request
to the next is the engine's own, plus all that the runner does for that call.
"""

import statistics
import sys
from itertools import pairwise

from benchmarks.boot_users import PATIENCE, BareTurn, User
from benchmarks.waking import project
from tests.engines.colleague import MAIL, WAKE
from tests.engines.dialects import Call
from tests.engines.tools import quick_step
from tests.harness.cluster import Cluster
from tests.harness.team import eventually

CALLS = 40
ROUNDS = 3
BUDGETS = ["999999usd/24h", "999999999999tokens/1h"]


def gaps(user, run_turn):
    """Seconds between the requests of one looping turn."""
    steps, arrivals = [quick_step(user.engine, user.project) for _ in range(CALLS)], []

    def script(request):
        news = "\n".join(text for _, text in request.news)
        if WAKE.search(news):
            return Call("inbox")
        if mail := MAIL.search(news):
            return Call("reply", {"id": int(mail[1]), "body": "Looping."})
        arrivals.append(request.arrived)
        return steps.pop() if steps else "That is all."

    user.model.script = script
    run_turn()
    assert len(arrivals) > CALLS, "the loop was cut short"
    return [later - earlier for earlier, later in pairwise(arrivals[: CALLS + 1])]


def measure(cluster, engine):
    with User(engine, cluster.folder / engine) as user, project(cluster, f"bus-{engine}") as team:
        team.up({"looper": user.seat()}, budget=BUDGETS)

        def on_bus():
            team.bus.control.reset("looper")
            sent = team.bus.handoff("looper", "Loop.").id
            eventually(lambda: "read" in team.events(sent), PATIENCE)
            running = "SELECT 1 FROM wakebus.session WHERE running"
            eventually(lambda: not team.sql(running), PATIENCE)

        metered, bare = [], []
        for _ in range(ROUNDS):
            metered += gaps(user, on_bus)
            bare += gaps(user, lambda: BareTurn(user).finish())
        assert sum(used.calls for used in team.bus.spending.by_seat()) > ROUNDS * CALLS
    return statistics.median(metered) * 1000, statistics.median(bare) * 1000


def main():
    with Cluster() as cluster:
        for engine in sys.argv[1:] or ("claude", "codex", "opencode", "reasonix"):
            metered, bare = measure(cluster, engine)
            print(
                f"{engine}: {metered:.1f} ms from call to call, bare {bare:.1f} ms,"
                f" so metering adds {metered - bare:.1f} ms (at most 5)",
                flush=True,
            )


if __name__ == "__main__":
    main()
