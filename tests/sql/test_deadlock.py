from itertools import pairwise

import pytest

from tests.harness.team import BIN, eventually
from tests.sql.test_runaway import alerts


def started(team, *seats):
    """A live session for each seat, with nothing open."""
    team.up(seats)
    sessions = {}
    for seat in seats:
        sent = team.bus.handoff(seat, "start")
        sessions[seat] = team.booted(seat)
        sessions[seat].bus.reply(sent.id, "started")
    return sessions


def block(team, session, on):
    waiter = team.start(BIN / "cw", "handoff", on, "help", "--wait", env=session.env)
    eventually(lambda: team.state(session.seat) == "blocked")
    return waiter


@pytest.mark.parametrize("cycle", ["a", "ab", "abc"])
def test_a_wait_that_would_close_a_cycle_is_refused_by_name_and_sends_nothing(team, cycle):
    sessions = started(team, *cycle)
    for seat, after in pairwise(cycle):
        block(team, sessions[seat], after)
    refusal = team.cw("handoff", "a", "closing", "--wait", env=sessions[cycle[-1]].env, status=1)
    assert " -> ".join(cycle[-1] + cycle) in refusal.stderr
    assert team.sql("SELECT 1 FROM wakebus.agent_org_handoff WHERE body = 'closing'") == []


def test_a_plain_chain_of_waits_is_no_deadlock(team):
    sessions = started(team, "a", "b", "c")
    waiters = [block(team, sessions["a"], "b"), block(team, sessions["b"], "c")]
    for seat, waiter in zip("cb", reversed(waiters), strict=True):
        [request] = [mail for mail in sessions[seat].bus.inbox() if mail.state == "open"]
        sessions[seat].bus.reply(request.id, "helped")
        assert waiter.communicate(timeout=60)[0] == "helped\n"
    assert alerts(team) == []


def test_a_killed_wait_is_no_part_of_a_cycle(team):
    sessions = started(team, "a", "b")
    block(team, sessions["a"], "b").kill()
    eventually(lambda: team.state("a") == "running")
    team.cw("handoff", "a", "fine", "--wait", "--timeout", "50ms", env=sessions["b"].env, status=3)


@pytest.mark.parametrize("on", ["requests", "promises"])
def test_stopped_seats_that_wait_on_each_other_are_told_once_as_is_the_operator(team, on):
    sessions = started(team, "a", "b")
    for seat, other in ("ab", "ba"):
        if on == "requests":
            sessions[seat].bus.handoff(other, "you first")
        else:
            sessions[seat].bus.board.promise(f"of-{seat}")
            sessions[seat].bus.board.watch(f"of-{other}")
    for session in sessions.values():
        session.bus.inbox()
    sessions["a"].exit()
    team.settle()
    assert alerts(team) == []  # b can still act
    sessions["b"].exit()

    for seat in "ab":
        told = team.booted(seat)
        assert "Deadlock" in told.bus.inbox()[-1].body
        told.exit()
    team.settle()
    [alert] = [mail.body for mail in team.bus.inbox() if mail.kind == "alert"]
    assert "a -> b -> a" in alert or "b -> a -> b" in alert
    assert team.wakes("a") == ["boot"] * 2
