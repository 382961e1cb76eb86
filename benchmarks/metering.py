"""The time that metering adds to a model call, in a looping engine.

The model answers at once with a read of a file that does not exist, so the time from one request
to the next is the engine's own, plus all that the runner does for that call. Three ways take turns:
a budgeted bus, a bus with the metering patched out, and the bare engine. The second keeps claude's
hook, so judge claude against the third.
"""

import statistics
import sys
from functools import partial
from itertools import pairwise

from benchmarks.boot_users import PATIENCE, BareTurn, User
from benchmarks.waking import project
from tests.engines.colleague import MAIL, WAKE
from tests.engines.dialects import Call
from tests.engines.tools import quick_step
from tests.harness.cluster import Cluster
from tests.harness.team import eventually

CALLS = 40
ROUNDS = 5
BUDGETS = ["999999usd/24h", "999999999999tokens/1h"]
# As sitecustomize.py: no pausing, pricing, recording or ruling.
WITHOUT_METERING = """
from wakebus.engines import pausing, turn
pausing.Pauser.start = lambda self: None
turn.Turn._on_usage = lambda self, usage: setattr(self, "model_answered", True)
"""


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


def turn_on_bus(team):
    team.bus.control.reset("looper")
    sent = team.bus.handoff("looper", "Loop.").id
    eventually(lambda: "read" in team.events(sent), PATIENCE)
    eventually(lambda: not team.sql("SELECT 1 FROM wakebus.session WHERE running"), PATIENCE)


def recorded_calls(team):
    return sum(used.calls for used in team.bus.spending.by_seat())


def measure(cluster, engine):
    """Median milliseconds from call to call: metered, unmetered and bare."""
    with (
        User(engine, cluster.folder / engine) as user,
        project(cluster, f"metered-{engine}") as metered,
        project(cluster, f"unmetered-{engine}") as unmetered,
    ):
        (unmetered.folder / "sitecustomize.py").write_text(WITHOUT_METERING)
        unmetered.env["PYTHONPATH"] = str(unmetered.folder)
        for team in (metered, unmetered):
            team.up({"looper": user.seat()}, budget=BUDGETS)

        ways = [partial(turn_on_bus, team) for team in (metered, unmetered)]
        samples = {way: [] for way in [*ways, lambda: BareTurn(user).finish()]}
        for _ in range(ROUNDS):
            for way, seconds in samples.items():
                seconds += gaps(user, way)
        assert recorded_calls(metered) > ROUNDS * CALLS
        assert recorded_calls(unmetered) == 0
    return [statistics.median(seconds) * 1000 for seconds in samples.values()]


def main():
    with Cluster() as cluster:
        for engine in sys.argv[1:] or ("claude", "codex", "opencode", "reasonix"):
            metered, unmetered, bare = measure(cluster, engine)
            print(
                f"{engine}: {metered:.1f} ms from call to call. Metering adds"
                f" {metered - unmetered:.1f} ms (at most 5), and the bus in all"
                f" {metered - bare:.1f} ms",
                flush=True,
            )


if __name__ == "__main__":
    main()
