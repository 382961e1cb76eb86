"""What wakebus adds to a sleeping agent's wake, against the same engine run bare.

    python -m benchmarks.engines [--engines claude codex] [--rows steady chain] [--seconds 30]

The bus and the bare engine take turns, and each figure is a median. A wake is timed from the send
to the first model request, which offers the bus's tools.

Minutes stand in for the idle hour: several buses are left alone while the other rows run, and are
then woken once each. Every timer of a listener fires within a minute, and the warm process has
none. Only the kernel could make an hour worse, by paging it out. `--idle 3600` waits for real.
"""

import argparse
import statistics
import time
from contextlib import ExitStack, contextmanager
from itertools import count

from benchmarks.boot_costs import idle_memory, session_memory, tool_calls
from benchmarks.boot_turns import SEATS, ByHand, OnBus
from benchmarks.boot_users import BARE, User
from tests.harness.cluster import Cluster
from tests.harness.team import Team

ROWS = ("memory", "call", "first", "steady", "resumed", "chain", "ten", "idle")
COSTS = {"memory", "call"}
REPEATED = {
    "steady": ("wake", lambda way: way.wake()),
    "resumed": ("wake of a resumed conversation", lambda way: way.wake(resume=True)),
    "chain": (
        "lead to builder to reviewer and back, by hand with no tools",
        lambda way: way.chain(),
    ),
    "ten": ("ten seats woken at once", lambda way: way.ten()),
}

_numbers = count()


def print_ratio(engine, what, pairs):
    ours, bare = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    print(
        f"{engine}, {what}: {ours:.0f} ms, bare {bare:.0f} ms,"
        f" ratio {ours / bare:.2f} (at most 1.3; samples: {len(pairs)})",
        flush=True,
    )


def take_turns(measure, on_bus, by_hand, seconds):
    """Pairs of samples for about that long, and at least one. They alternate in going first."""
    pairs, began = [], time.monotonic()
    while not pairs or (time.monotonic() - began) * (1 + 1 / len(pairs)) < seconds:
        if len(pairs) % 2:
            bare = measure(by_hand)
            pairs.append((measure(on_bus), bare))
        else:
            pairs.append((measure(on_bus), measure(by_hand)))
    return pairs


def print_tool_calls(on_bus):
    for name, ours, direct in tool_calls(on_bus):
        print(
            f"MCP call of {name}: {ours * 1000:.2f} ms, through Bus {direct * 1000:.2f} ms,"
            f" ratio {ours / direct:.2f} (at most 3)"
        )


def print_memory(engine, on_bus, *, with_ten):
    """Forks share memory, so each one's share is smaller when there are more."""
    idle, alone = idle_memory(on_bus.team), session_memory(on_bus, 1)
    among_ten = f", {session_memory(on_bus, len(SEATS)):.0f} MB among ten" if with_ten else ""
    print(
        f"{engine}, proportional set size: a session {alone:.1f} MB alone{among_ten} (at most 35),"
        f" kept warm while idle {idle:.0f} MB (at most 100)"
    )


@contextmanager
def new_bus(cluster, user):
    with cluster.database() as url, Team(cluster.folder / f"team{next(_numbers)}", url) as team:
        yield OnBus(team, user).up()


def measure_costs(cluster, user, options):
    """On a bus that runs alone, since any other would share its memory."""
    is_first = user.engine == options.engines[0]  # These depend little on the engine.
    with new_bus(cluster, user) as on_bus:
        if "memory" in options.rows:
            print_memory(user.engine, on_bus, with_ten=is_first)
        if "call" in options.rows and is_first:
            print_tool_calls(on_bus)


def measure_wakes(stack, cluster, user, by_hand, options):
    """Returns the buses, which it leaves up."""
    buses, firsts = [], []
    for _ in range(options.buses if {"first", "idle"} & set(options.rows) else 1):
        buses.append(stack.enter_context(new_bus(cluster, user)))
        firsts.append((buses[-1].wake(), by_hand.wake()))
    if "first" in options.rows:
        print_ratio(user.engine, "first wake after cw up", firsts)
    for row, (what, measure) in REPEATED.items():
        if row not in options.rows:
            continue
        if row == "ten":
            # A virtual machine is slow to give out memory that it has not used lately, which
            # would count against whichever way went first.
            by_hand.ten()
        print_ratio(user.engine, what, take_turns(measure, buses[0], by_hand, options.seconds))
        if row == "chain":
            folder = cluster.folder / f"canned-{user.engine}"
            with_tools = ByHand(new_user(stack, user.engine, folder, with_tools=True))
            pairs = take_turns(measure, buses[0], with_tools, options.seconds)
            print_ratio(user.engine, "the same, by hand with the same tool calls", pairs)
    return buses


def new_user(stack, engine, folder, *, with_tools=False):
    user = stack.enter_context(User(engine, folder))
    if with_tools:
        user.add_canned_tools()
    ByHand(user).wake()  # An engine's first run sets up its home.
    return user


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--engines", nargs="+", choices=BARE, default=list(BARE))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seconds", type=float, default=6, help="to sample each row for")
    parser.add_argument("--buses", type=int, default=3, help="samples for first and idle")
    parser.add_argument("--idle", type=float, default=60, help="least seconds of idleness")
    return parser.parse_args()


def main():
    options = parse_options()
    with Cluster() as cluster, ExitStack() as stack:
        users = [new_user(stack, engine, cluster.folder / engine) for engine in options.engines]
        for user in users if COSTS & set(options.rows) else ():
            measure_costs(cluster, user, options)

        left_idle = []
        for user in users if set(options.rows) - COSTS else ():
            by_hand = ByHand(new_user(stack, user.engine, cluster.folder / f"bare-{user.engine}"))
            buses = measure_wakes(stack, cluster, user, by_hand, options)
            left_idle.append((user.engine, time.monotonic(), buses, by_hand))
        for engine, since, buses, by_hand in left_idle if "idle" in options.rows else ():
            time.sleep(max(0, since + options.idle - time.monotonic()))
            what = f"wake after {time.monotonic() - since:.0f} s idle"
            print_ratio(engine, what, [(bus.wake(), by_hand.wake()) for bus in buses])


if __name__ == "__main__":
    main()
