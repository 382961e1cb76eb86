from itertools import pairwise

import pytest

from tests.harness.team import BIN, eventually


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


def test_a_killed_wait_is_no_part_of_a_cycle(team):
    sessions = started(team, "a", "b")
    block(team, sessions["a"], "b").kill()
    eventually(lambda: team.state("a") == "running")
    team.cw("handoff", "a", "fine", "--wait", "--timeout", "50ms", env=sessions["b"].env, status=3)
