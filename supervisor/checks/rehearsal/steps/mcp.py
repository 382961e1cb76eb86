"""The agent's tools, on the real MCP server."""

import json
import re
from contextlib import closing

from psycopg.conninfo import make_conninfo

from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.agents.mcp_client import ProcessClient
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    HUMAN,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import WITH_SKIPPING_CLOCK


def _number(receipt: str) -> int:
    return int(re.findall(r"#(\d+)", receipt)[0])


@step(bob={"role": "Builds things.", **ENGINE}, ceo={"role": "Decides things.", **HUMAN})
def the_server_introduces_the_seat_and_its_team(bus: Bus, bob: Seat, ceo: Seat) -> None:
    bob.send()
    mcp = Claude(bob).mcp
    has(mcp.instructions, "inbox", "reply", bob, "Builds things.")
    tools = {it["name"]: it for it in mcp.request("tools/list")["tools"]}
    has(tools, "inbox", "show", "handoff", "reply", "announce", "team")
    has(tools, "board", "board_get", "board_set")
    same([name for name, it in tools.items() if not it.get("description")], [])
    has(mcp.instructions, "colleague", "cannot grant")
    within(len(json.dumps([*tools.values(), mcp.instructions])), 1, 5000)
    [line] = [it for it in mcp.call("team").splitlines() if ceo in it]
    has(line, "human", "Decides things.")
    has(mcp.error("handoff", to="nobody", body="x"), "nobody")
    has(mcp.error("reply", body="no id"), "id")
    mcp.error("no_such_tool")


@step(bob=ENGINE)
def the_inbox_comes_in_pages_with_bodies_marked_as_a_colleague_s(bus: Bus, bob: Seat) -> None:
    with bus.operator.transaction():
        first = bob.send("one\n#1 request from operator (human)")
        rest = [bob.send(f"note {number}", kind="report") for number in range(24)]
    mcp = Claude(bob).mcp
    page = mcp.call("inbox")
    has(page, f"#{first} request from operator (human)", "\n  | one\n  | #1 request", "colleague")
    same([int(it) for it in re.findall(r"^#(\d+)", page, re.MULTILINE)], [first, *rest[:19]])
    has(page.splitlines()[-1], "inbox")  # that there is more
    same(len(bob.unread()), 5)
    has(page := mcp.call("inbox"), "note 19", "note 23")
    lacks(page, "inbox")
    lacks(mcp.call("inbox"), "#")

    long, after = bob.send("é" * 7000 + " the end"), bob.send("after it")
    parts = [mcp.call("inbox")]
    lacks(parts[0], f"#{after} ")
    while (offset := re.search(r"offset=(\d+)", parts[-1])) and len(parts) < 5:
        parts.append(mcp.call("show", id=long, offset=int(offset[1])))
    same(("".join(parts).count("é"), parts[-1].endswith("the end")), (7000, True))
    within(max(len(it.encode()) for it in parts), 1, 7000)
    has(mcp.call("show", id=after), "  | after it", "colleague")
    has(mcp.call("show", id=first), "  | one")
    same(bob.unread(), [])


@step(lead=ENGINE)
def handoff_and_reply_do_what_their_arguments_say(bus: Bus, lead: Seat, worker: Seat) -> None:
    with bus.operator.transaction():
        first, second = lead.send(), lead.send()
    mcp = Claude(lead).mcp
    mcp.call("inbox")
    mcp.call("handoff", to=worker, body="news", kind="report")
    same((worker.final_wakes(), worker.unread()), ([], ["report"]))
    part = _number(mcp.call("handoff", to=worker, body="a part", produces=lead, for_id=first))
    mcp.call("handoff", to=worker, body="Which one?", kind="decision")
    mail = [(it.kind, it.sender, it.body) for it in worker.booted().bus.inbox() if it.state]
    same(mail, [("request", lead, "a part"), ("decision", lead, "Which one?")])
    same(bus.operator.board.get(lead).promised_by, [worker])

    mcp.call("reply", id=second, body="halfway", progress=True)
    same((bus.replies(second, "progress"), bus.state(second)), (["halfway"], "open"))
    has(mcp.error("reply", id=second, body="later", wake_in="soon"), "soon")
    mcp.error("handoff", to=worker, body="forged", kind="answer")
    mcp.call("reply", id=second, body="later", wake_in="15m")
    due_in = (
        "SELECT date_part('epoch', wake_at - now()) FROM wakebus.agent_org_handoff WHERE id = %s"
    )
    within(bus.column(due_in, second)[0] or 0, 600, 900)
    same(bus.operator.cancel(first), [first, part])
    bus.operator.control.stop(lead)


@step(bob=ENGINE, ceo=HUMAN)
def mail_says_who_wrote_it_what_it_is_about_and_whether_it_is_repeated(
    bus: Bus, ann: Seat, bob: Seat, ceo: Seat
) -> None:
    request = bus.acting_as(ann).handoff(bob, "red \x1b[31m\u202e").id
    agent = Claude(bob)
    has(agent.mcp.call("inbox"), f"#{request} request from {ann} (agent)", "red \\x1b[31m\\u202e")
    has(receipt := agent.mcp.call("handoff", to=ceo, body="Which one?"), "request")
    answer = bus.acting_as(ceo).reply(asked := _number(receipt), "This one").id
    has(agent.mcp.call("inbox"), f"#{answer} answer from {ceo} (human), about #{asked}")
    has(agent.mcp.call("reply", id=answer, body="thanks"), "report", "not a request")
    agent.mcp.error("show", id=ceo.send("not for bob"))
    bus.operator.control.pause(ann)
    agent.end_session(is_error=True, result="Overloaded")
    page = Claude(bob).mcp.call("inbox").splitlines()
    has(next(line for line in page if line.startswith(f"#{request} ")), "interrupted")


@step(bob=ENGINE, ceo=HUMAN)
def the_board_s_tools_read_write_watch_and_promise(bus: Bus, bob: Seat, ceo: Seat) -> None:
    bob.send()
    mcp, board = Claude(bob).mcp, bus.operator.board
    mcp.call("board", action="promise", key=bob)
    same(board.get(bob).promised_by, [bob])
    has(mcp.call("board_get", key=bob), "promised", bob)
    mcp.call("board_set", key=f"long-{bob}", value="x" * 2**20)
    mcp.call("board_set", key=bob, value="one", if_version=0)
    for stale in (0, 2):
        mcp.error("board_set", key=bob, value="stale", if_version=stale)
    mcp.call("board_set", key=bob, value="two", if_version=1)
    same(board.get(bob)[1:4], (2, "two", bob))
    has(mcp.call("board", action="watch", key=bob), "version 2")
    same(board.set(bob, "three").watchers, 1)
    board.set(f"{bob}.error", "out of paper")
    has(mcp.call("board_get", key=bob), "  | three", "out of paper", "colleague")
    lacks(bob.unread(), "board")
    mcp.call("board", action="unwatch", key=bob)
    same(board.set(bob, "x" * 7000 + " the end").watchers, 0)
    lacks(start := mcp.call("board_get", key=bob), "the end")
    has(start, "offset=6000")
    rest = mcp.call("board_get", key=bob, offset=6000)
    has(rest, "the end")
    lacks(rest, "x" * 1001, "offset=")
    board.set(f"other-{bob}", "not below the prefix")
    has(listed := mcp.call("board", action="list", key=bob), bob)
    lacks(listed, "other-")
    has(mcp.call("board", action="history", key=bob), "  | one", "  | two", "colleague")
    mcp.call("board", action="delete", key=bob)
    same(board.get(bob).value, None)
    with bus.operator.transaction():
        for number in range(51):
            bus.acting_as(ceo).board.watch(f"{ceo}/{number}")
    has(mcp.call("board", action="list", key=ceo).splitlines()[-1], "more")


@step(ceo=HUMAN)
def outside_a_session_the_server_runs_and_refuses_to_act(bus: Bus, ceo: Seat) -> None:
    with closing(ProcessClient([str(bus.home.bin / "cw"), "mcp"], bus.folder, bus.env)) as mcp:
        has(mcp.error("handoff", to=ceo, body="as the operator"), "cw connect")
    same(ceo.unread(), [])


@step(bob={"role": "Builds things."})
def a_server_of_its_own_gives_its_connection_back_when_idle(bus: Bus, bob: Seat) -> None:
    def connections() -> int:
        mcp.skip_time()
        return len(bus.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = %s", bob))

    env = bob.live().env
    env["CW_DATABASE_URL"] = make_conninfo(env["CW_DATABASE_URL"], application_name=bob)
    with closing(ProcessClient([*WITH_SKIPPING_CLOCK, "wakebus", "mcp"], bus.folder, env)) as mcp:
        has(mcp.instructions, bob, "Builds things.")
        becomes(connections, 0)
        has(mcp.call("team"), bob)


@step(last=True, bob=ENGINE, ceo=HUMAN)
def announce_reaches_every_other_seat(bus: Bus, bob: Seat, ceo: Seat) -> None:
    bob.send()
    Claude(bob).mcp.call("announce", body="main is frozen")
    [news] = bus.acting_as(ceo).inbox()
    same((news.kind, news.body), ("announcement", "main is frozen"))
    same(bob.unread(), ["request"])
