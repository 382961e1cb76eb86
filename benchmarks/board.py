"""How fast a write to the board wakes a watcher."""

import statistics
import time
from contextlib import ExitStack

from benchmarks.spawn_probe import SESSION
from benchmarks.waking import project, session_sampler, take_turns
from tests.harness.cluster import Cluster
from wakebus.db.doorbell import Doorbell


def write_against_request(team):
    team.write({f"seat{n}": {"command": SESSION, "watch": [f"seat{n}"]} for n in range(40)})
    sample = session_sampler(team)
    figures = take_turns(
        {
            "request": lambda n: sample(lambda: team.bus.handoff(f"seat{n % 20}", "Go")),
            "write": lambda n: sample(lambda: team.bus.board.set(f"seat{20 + n % 20}", "Go")),
        }
    )
    (request, _), (write, _) = figures.values()
    print(
        f"write to process started: {write:.2f} ms, {write / request:.2f} times a request's"
        " (at most 1.5)"
    )


def editors_save(team, keys):
    folder = team.project / "board"
    folder.mkdir(exist_ok=True)
    for number in range(keys):
        (folder / f"key{number}").write_text("Some text")
    team.up({"bob": team.puppet(watch=["plan"])}, board="board")
    team.bus.control.pause("bob")
    while len(team.bus.board.list("key")) < keys:
        time.sleep(0.5)
    doorbell, taken = Doorbell(team.url), []
    for number in range(30):
        time.sleep(0.2 + number * 0.007)  # meets every phase of the watcher's step
        doorbell.take()
        began = time.perf_counter()
        (folder / "plan").write_text(f"Version {number} beside {keys} keys")
        while not any(ring.endswith(" bob") for ring in doorbell.wait(10)):
            pass
        taken.append((time.perf_counter() - began) * 1000)
    doorbell.close()
    print(
        f"an editor's save to the watcher's doorbell, beside {keys} keys: median"
        f" {statistics.median(taken):.0f} ms, worst {max(taken):.0f} ms (within 300)"
    )


def many_watchers(team):
    team.up({f"seat{n}": team.puppet(watch=["plan"]) for n in range(1000)})
    team.bus.control.pause(None)
    taken = []
    for _ in range(11):
        team.settle()
        began = time.perf_counter()
        assert team.bus.board.set("plan", "Go").watchers == 1000
        taken.append((time.perf_counter() - began) * 1000)
    print(f"one write with 1,000 watchers: median {statistics.median(taken):.0f} ms (under 100)")


def main():
    with Cluster() as cluster, ExitStack() as stack:
        wake, save, crowd = (stack.enter_context(project(cluster, name)) for name in "wsc")
        write_against_request(wake)
        for keys in (0, 10_000):
            editors_save(save, keys)
        many_watchers(crowd)


if __name__ == "__main__":
    main()
