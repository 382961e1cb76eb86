"""Each feature through each interface, on a small input and on a large one."""

import statistics
import time
from contextlib import ExitStack

from benchmarks.waking import project
from tests.harness.cluster import Cluster
from tests.harness.team import eventually
from tests.mcp.test_server import Tools
from wakebus.base.text import BODY_LIMIT

RUNS = 7

_MAIL = """
    INSERT INTO wakebus.agent_org_handoff (sender, recipient, kind, body, reply_to)
    SELECT 'operator', 'bob', %s, 'Message ' || n, %s FROM generate_series(1, %s) AS n"""


def median_ms(step):
    taken = []
    for _ in range(RUNS):
        began = time.perf_counter()
        step()
        taken.append((time.perf_counter() - began) * 1000)
    return statistics.median(taken)


def fill(team, size):
    """Bob gets `size` open requests, a thread of a tenth of that, and a board as large."""
    with team.bus.caller.connection.unhurried():
        team.sql(_MAIL, "request", None, size)
        team.sql(_MAIL, "report", 1, size // 10)
        team.sql(
            "SELECT count(wakebus.board_set(NULL, 'key' || n, 'Some text'))"
            " FROM generate_series(1, %s) AS n",
            size // 10,
        )
    eventually(
        lambda: not team.sql("SELECT 1 FROM wakebus.agent_org_handoff WHERE NOT seen LIMIT 1"), 300
    )


def measure(team, stack, size, body):
    send_limit = {"messages": 1_000_000, "bytes": "2GB"}
    team.up(["bob", "ann"], wake_limit=[], send_limit=send_limit, remind_after="1d")
    team.bus.handoff("bob", "Start")
    bob = team.booted("bob")
    bob.bus.inbox()
    team.bus.control.pause("ann")
    fill(team, size)
    tool = Tools(stack, bob.env, team.project)

    def cw(*arguments, text=""):
        return team.cw(*arguments, env=bob.env, input=text)

    def acked():
        sent = team.bus.handoff("bob", body)
        while not team.replies(sent.id, "ack"):
            time.sleep(0.0002)

    steps = {
        "handoff": (
            lambda: bob.bus.handoff("ann", body),
            lambda: cw("handoff", "ann", "-", text=body),
            lambda: tool("handoff", to="ann", body=body),
        ),
        "reply": (
            lambda: bob.bus.reply(1, body),
            lambda: cw("reply", 1, "-", text=body),
            lambda: tool("reply", id=1, body=body),
        ),
        "show a thread": (
            lambda: bob.bus.show(1),
            lambda: cw("show", 1),
            lambda: tool("show", id=1),
        ),
        "inbox page": (
            lambda: bob.bus.inbox(20),
            lambda: cw("inbox", "--limit", 20),
            lambda: tool("inbox"),
        ),
        "board set": (
            lambda: bob.bus.board.set("plan", body),
            lambda: cw("board", "set", "plan", "-", text=body),
            lambda: tool("board_set", key="plan", value=body),
        ),
        "board get": (
            lambda: bob.bus.board.get("plan"),
            lambda: cw("board", "get", "plan"),
            lambda: tool("board_get", key="plan"),
        ),
        "board list": (
            bob.bus.board.list,
            lambda: cw("board", "list"),
            lambda: tool("board", action="list"),
        ),
        "enqueue": (lambda: bob.bus.enqueue("q", body), lambda: cw("enqueue", "q", "-", text=body)),
        "end of turn": (bob.bus.session.end_turn, lambda: cw("hook", "stop")),
        "send to ack": (acked,),
    }
    return {name: [median_ms(step) for step in ways] for name, ways in steps.items()}


def main():
    with Cluster() as cluster, ExitStack() as stack:
        teams = [stack.enter_context(project(cluster, name)) for name in "sl"]
        small = measure(teams[0], stack, 500, "A line of text")
        large = measure(teams[1], stack, 100_000, "x123456\n" * (BODY_LIMIT // 8))
    print("ms with 500 open requests and a short body, then with 100,000 and 1 MiB")
    print(f"{'':14}{'Python':>18}{'cw':>18}{'MCP':>18}")
    for name in small:
        cells = (f"{a:.1f} / {b:.1f}" for a, b in zip(small[name], large[name], strict=True))
        print(f"{name:14}" + "".join(f"{cell:>18}" for cell in cells))


if __name__ == "__main__":
    main()
