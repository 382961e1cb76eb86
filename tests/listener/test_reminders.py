import pytest

from tests.harness.team import eventually
from wakebus import RequestFailed


def wind_clock(team, seat, minutes):
    """As if that much time had passed, for the seat's reminder clock."""
    team.sql(
        "UPDATE wakebus.seat SET clock_stopped_at = clock_stopped_at - make_interval(mins => %s)"
        " WHERE name = %s",
        *(minutes, seat),
    )
    team.sql(
        "UPDATE wakebus.agent_org_handoff SET remind_at = remind_at - make_interval(mins => %s)"
        " WHERE recipient = %s",
        *(minutes, seat),
    )
    team.sql("SELECT wakebus.ring('mail', NULL, %s)", seat)
    team.settle()


def test_the_reminder_comes_once_although_the_listener_restarts(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    bob.bus.inbox()
    wind_clock(team, "bob", 4)
    assert team.replies(sent.id, "reminder") == []

    for _ in range(2):
        team.kill_listener()
        team.up()
        wind_clock(team, "bob", 2)
        assert team.events(sent.id).count("reminded") == 1
    assert [mail.kind for mail in bob.bus.inbox()] == ["reminder"]
    assert [mail.kind for mail in team.bus.inbox()] == ["ack", "reminder"]
    assert team.bus.show(sent.id)[0].state == "open"


def test_a_reminder_that_is_pending_over_a_restart_comes_by_itself(team):
    team.up(["bob"], remind_after="2s")
    sent = team.bus.handoff("bob", "please")
    team.booted("bob")
    team.kill_listener()
    team.up()
    assert "only reminder" in team.reply(sent.id, "reminder")


def test_a_reminder_lapses_once_the_request_is_answered(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please", remind_after=0.05)
    bob = team.booted("bob")
    team.reply(sent.id, "reminder")
    bob.bus.reply(sent.id, "done")
    assert bob.bus.inbox() == []
    bob.exit()
    team.settle()
    assert team.wakes("bob") == ["boot"]


@pytest.mark.parametrize("state", ["paused", "waiting"])
def test_the_clock_stops_while_the_seat_is(team, state):
    team.up(["bob", "worker"])
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    bob.bus.inbox()
    wind_clock(team, "bob", 3)
    if state == "paused":
        team.bus.control.pause("bob")
    else:
        task = bob.bus.handoff("worker", "help")
    team.settle()
    wind_clock(team, "bob", 60)

    if state == "paused":
        team.bus.control.resume("bob")
    else:
        team.booted("worker").bus.reply(task.id, "helped")
    team.settle()
    wind_clock(team, "bob", 1)
    assert team.replies(sent.id, "reminder") == []
    wind_clock(team, "bob", 2)
    assert team.events(sent.id).count("reminded") == 1


def test_a_deadline_fails_the_request_and_tells_the_session_to_stop(team):
    team.up(["bob"])
    team.bus.handoff("bob", "start")
    bob = team.booted("bob")
    bob.bus.inbox()
    sent = team.bus.handoff("bob", "hurry", deadline=2)
    bob.bus.inbox()
    with pytest.raises(RequestFailed, match="deadline"):
        team.bus.wait(sent.id, 30)
    assert "Stop working" in eventually(bob.bus.inbox)[0].body

    bob.bus.reply(sent.id, "late, but done")
    assert team.bus.wait(sent.id, 30).body == "late, but done"


@pytest.mark.parametrize("first", ["wake", "read"])
def test_behind_a_session_that_no_wake_can_reach_the_clock_waits_for_the_first(team, first):
    team.up(["bob"])
    earlier = team.bus.handoff("bob", "one")
    bob = team.booted("bob")
    bob.bus.reply(earlier.id, "done")
    sent = team.bus.handoff("bob", "two")
    team.settle()
    wind_clock(team, "bob", 60)
    if first == "wake":
        bob.exit()
        team.booted("bob")
    else:
        bob.bus.inbox()
    wind_clock(team, "bob", 4)
    assert team.replies(sent.id, "reminder") == []
    wind_clock(team, "bob", 2)
    assert "reminded" in team.events(sent.id)


def test_a_working_session_is_not_ended_for_ignoring_its_reminder(team):
    team.up({"bob": team.puppet(nudge=["true"])})
    sent = team.bus.handoff("bob", "a long job")
    bob = team.booted("bob")
    bob.bus.inbox()
    team.up({"bob": team.puppet(nudge=["true"])}, nudge_again="50ms")
    wind_clock(team, "bob", 6)
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.session WHERE given_up"))
    assert team.wakes("bob") == ["boot", "nudge", "nudge", "nudge"]
    assert bob.bus.reply(sent.id, "done at last").kind == "answer"
