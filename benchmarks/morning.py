"""The morning after the same night, on a small bus and on a large and old one."""

from contextlib import closing
from functools import partial

from benchmarks.operating import OLD_MAIL, median_ms
from tests.harness.cluster import Cluster
from tests.harness.team import Team, eventually
from tests.sql.stage import Stage
from wakebus.sessions.pages import QUIET_SECONDS

TASKS = 100
# The most that a command may take on the large bus, as a multiple of its time on the small one.
TARGET = 2
ALL_TIME = "report --since 3650d"  # It reads all mail, so it has no target.


def work_a_night(stage):
    """seat0 hands each task to seat1, which crashes on every tenth. Returns the last task."""
    for number in range(TASKS):
        task = stage.ask("seat0", f"Task {number}")
        part = stage.live["seat0"].handoff("seat1", "Your part").id
        stage.finish("seat0")
        stage.live["seat1"].inbox()
        for _ in range(10):
            stage.spend("seat1", 0.01, 1000)
        if number % 10:
            stage.live["seat1"].reply(part, "Done")
        stage.exit("seat1", 0 if number % 10 else 3)
        stage.live["seat0"].inbox()
        stage.live["seat0"].reply(task, "Done")
        stage.finish("seat0")
    return task


def page_ms(team):
    """From a question to its page, less the wait for the end of a burst."""
    page = team.project / "page"

    def ask():
        page.unlink(missing_ok=True)
        team.bus.handoff("operator", "Ship it?")
        eventually(page.exists)

    return median_ms(ask, pause=0.5) - 1000 * QUIET_SECONDS


def measure(team, seats, messages):
    declared = {f"seat{number}": {"command": ["true"]} for number in range(seats)}
    team.write(declared, wake_limit=[])
    with closing(Stage(team, team.home.default_host())) as stage:
        stage.up(declared, wake_limit=[]).seats = "seat0 seat1 operator"
        with team.bus.caller.connection.unhurried():
            team.sql(OLD_MAIL.format(seats=seats, messages=messages))
            team.sql("VACUUM ANALYZE")
        task = work_a_night(stage)
    team.sql("DELETE FROM wakebus.host")
    operator = {"human": True, "notify": ["sh", "-c", "cat > page"]}
    team.up(declared | {"operator": operator})
    commands = {
        "status": ["status"],
        "report": ["report"],
        "report --json": ["report", "--json"],
        ALL_TIME: ["report", "--since", "3650d"],
        "show": ["show", task],
        "inbox": ["inbox", "--peek"],
        "dismiss": ["dismiss", "--all"],
    }
    times = {name: median_ms(partial(team.cw, *words)) for name, words in commands.items()}
    return times | {"a page": page_ms(team)}


def main():
    times = []
    with Cluster() as cluster:
        for seats, messages in ((10, 100), (10_000, 1_000_000)):
            with cluster.database() as url, Team(cluster.folder / str(seats), url) as team:
                times.append(measure(team, seats, messages))
    small, large = times
    for name, taken in large.items():
        ratio = taken / small[name]
        verdict = "" if name == ALL_TIME else "ok" if ratio <= TARGET else "MISSED"
        print(f"{name:22} {small[name]:6.0f} ms {taken:6.0f} ms  {ratio:5.2f}  {verdict}")


if __name__ == "__main__":
    main()
