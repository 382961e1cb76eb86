"""The wake limit, the session cap and the nesting cap."""

import sys
from pathlib import Path

from tests.harness.team import eventually


def scripted(behaviour, other, **settings):
    script = str(Path(__file__).with_name("scripts.py"))
    return {"command": [sys.executable, "-P", script, behaviour, other], **settings}


def alerts(team):
    return [
        body
        for (body,) in team.sql("SELECT body FROM wakebus.agent_org_handoff WHERE kind = 'alert'")
    ]


def come_to_rest(team, *seats, states=("asleep", "waiting")):
    eventually(lambda: all(team.state(seat) in states for seat in seats))
    team.settle()


def test_two_agents_that_answer_everything_fall_silent(team):
    team.up(
        {"ann": scripted("answers everything", "bob"), "bob": scripted("answers everything", "ann")}
    )
    team.bus.ask("ann", "Say hello", timeout=40)
    eventually(
        lambda: team.sql(
            "SELECT 1 FROM wakebus.agent_org_handoff WHERE (kind, recipient) = ('report', 'bob')"
        )
    )
    come_to_rest(team, "ann", "bob", states=["asleep"])
    assert (team.wakes("ann"), team.wakes("bob")) == (["boot"] * 2, ["boot"])


def test_a_ring_of_three_is_held_once_and_one_command_releases_it(team):
    ring = {name: scripted("passes it on", after) for name, after in zip("abc", "bca", strict=True)}
    team.up(ring, max_depth=5)
    team.bus.handoff("a", "Start")
    [alert] = eventually(lambda: alerts(team))
    come_to_rest(team, *ring)
    [(held, depth)] = team.sql("SELECT id, depth FROM wakebus.agent_org_handoff WHERE is_open")
    assert (depth, len(alerts(team))) == (6, 1)
    assert f"cw show {held}" in alert
    assert "held" in team.reply(held, "ack")

    team.cw("release")
    assert team.reply(held, "answer") == "Done"
    assert len(team.replies(held, "ack")) == 1


def test_a_lead_that_hands_out_200_tasks_in_turn_is_never_held(team):
    team.up(["lead", "worker"], max_depth=2)
    team.bus.handoff("lead", "Start")
    lead = team.booted("lead")
    worker = None
    for number in range(200):
        lead.bus.inbox()
        task = lead.bus.handoff("worker", f"Task {number}")
        worker = worker or team.booted("worker")
        assert worker.bus.reply(task.id, "Done").kind == "answer"
    assert alerts(team) == []


def test_two_agents_that_rewrite_each_others_keys_are_limited_and_the_operator_hears(team):
    seats = {me: scripted("rewrites", other, watch=[me]) for me, other in ("ab", "ba")}
    team.up(seats, wake_limit=["2/1s", "4/1h"])
    team.bus.board.set("a", "start")
    [alert] = eventually(lambda: alerts(team))
    assert "4/1h" in alert
    come_to_rest(team, "a", "b", states=["asleep", "deferred"])
    assert (len(team.wakes("a")), len(team.wakes("b"))) == (4, 4)


def test_the_limit_counts_every_path_across_restarts_and_defers_rather_than_drops(team):
    team.up({"bob": team.puppet(nudge=["true"], wake_limit="3/1h")})
    team.bus.handoff("bob", "one")
    bob = team.booted("bob")
    assert bob.bus.session.end_turn()
    bob.bus.inbox()
    team.bus.handoff("bob", "two")
    team.settle()
    bob.bus.inbox()
    team.kill_listener()
    team.up()

    limited = team.bus.handoff("bob", "three")
    assert "wake limit of 3/1h" in team.reply(limited.id, "ack")
    assert bob.bus.session.end_turn() is None
    assert team.wakes("bob") == ["boot", "turn", "nudge"]

    team.sql("UPDATE wakebus.wake SET at = clock_timestamp() - interval '59:59.5' WHERE number = 1")
    team.sql("SELECT wakebus.ring('mail', NULL, 'bob')")
    eventually(lambda: team.wakes("bob")[3:] == ["nudge"])
