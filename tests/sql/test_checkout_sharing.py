"""Engine seats that share one git checkout take turns."""

from contextlib import closing
from datetime import timedelta

import pytest

from wakebus.db.connection import connect
from wakebus.db.doorbell import Doorbell


@pytest.fixture
def seat_in(team):
    for name in ("app", "other"):
        (team.folder / name / ".git").mkdir(parents=True)
        (team.folder / name / ".git/HEAD").touch()
    return lambda folder="app", **more: {"engine": "claude", "dir": folder, **more}


@pytest.fixture
def trio(stage, seat_in):
    return stage.up({"ann": seat_in(), "bob": seat_in("app/docs"), "cat": seat_in()})


def test_a_boot_is_deferred_with_its_reason_until_the_other_seat_has_finished(team, trio):
    first = trio.ask("ann")
    second = trio.operator.handoff("bob", "please").id
    assert trio.listen() == []
    reason = "ann is working in the same checkout"
    assert (trio.seat("bob").state, trio.seat("bob").reason) == ("deferred", reason)
    assert team.replies(second, "ack") == [f"Received, but deferred for bob, because {reason}."]
    trio.live["ann"].reply(first, "done")
    assert trio.finish("ann") == ["bob"]


def test_the_listener_is_rung_for_the_seat_that_is_next(team, trio):
    trio.ask("ann")
    trio.operator.handoff("bob", "please")
    trio.listen()
    trio.call("end_session", trio.live["ann"].session.id, 1)
    with closing(Doorbell(team.url)) as doorbell:
        trio.call("wake_seats", trio.host, trio.run, "ann")
        assert "mail here bob" in doorbell.wait(10)


def test_turns_go_in_the_order_of_waiting_so_a_busy_seat_starves_nobody(trio):
    first = trio.ask("ann")
    for name in ("cat", "bob"):
        trio.operator.handoff(name, "please")
        trio.listen()
    trio.live["ann"].reply(first, "done")
    trio.operator.handoff("ann", "more")
    order = trio.exit("ann")
    for _ in range(2):
        bus = trio.live[order[-1]]
        bus.reply(bus.inbox()[0].id, "done")
        order += trio.exit(order[-1])
    assert order == ["cat", "bob", "ann"]


def test_a_seat_that_is_paused_while_it_waits_holds_up_nobody(trio):
    first = trio.ask("ann")
    for name in ("cat", "bob"):
        trio.operator.handoff(name, "please")
        trio.listen()
    trio.team.sql("UPDATE wakebus.seat SET paused = true WHERE name = 'cat'")
    trio.live["ann"].reply(first, "done")
    assert trio.exit("ann") == ["bob"]


def test_a_seat_that_blocks_on_another_lets_it_in(team, trio):
    trio.ask("ann")
    ann = trio.live["ann"]
    asked = ann.handoff("bob", "help").id
    assert trio.listen() == []
    with closing(connect(team.url)) as waiting:
        ann.caller.call("begin_wait", asked, on=waiting)
        assert trio.listen() == ["bob"]


def test_a_persons_session_counts_only_during_a_turn(team, trio):
    [(session, *_)] = trio.operator.caller.call("connect_seat", "ann", "here", 1, "x", False)
    team.sql("UPDATE wakebus.session SET busy = true WHERE id = %s", session)
    trio.operator.handoff("bob", "please")
    assert trio.listen() == []
    team.sql("UPDATE wakebus.session SET busy = false WHERE id = %s", session)
    assert trio.listen() == ["bob"]


def test_waiting_for_a_turn_brings_no_reminder(team, stage, seat_in):
    stage.up({"ann": seat_in(), "bob": seat_in(remind_after="1ms")}).ask("ann")
    request = stage.operator.handoff("bob", "please").id
    stage.listen()
    stage.listen()
    assert team.replies(request, "reminder") == []


def test_who_does_not_take_turns(stage, seat_in):
    free = {
        "reader": seat_in(takes_turns=False),
        "own": seat_in(worktree=True),
        "elsewhere": seat_in("other"),
        "script": {"command": ["any"], "dir": "app"},
        "plain": seat_in("project"),
        "plain-too": seat_in("project"),
    }
    stage.up({"ann": seat_in(), "bob": seat_in(), **free}).ask("ann")
    for name in ("bob", *free):
        stage.operator.handoff(name, "please")
    assert sorted(stage.listen()) == sorted(free)


def test_the_sweep_excuses_mail_only_while_it_waits_for_its_turn(team, trio):
    def late():
        found = trio.call("troubled_seats", *(timedelta(minutes=10),) * 3)
        return [seats for kind, _, _, seats, _ in found if kind == "unread"]

    trio.ask("ann")
    trio.operator.handoff("bob", "please")
    trio.listen()
    team.sql("UPDATE wakebus.agent_org_handoff SET created_at = created_at - interval '1h'")
    team.sql("UPDATE wakebus.host SET awake_since = now() - interval '1h'")
    assert late() == []
    team.sql("UPDATE wakebus.session SET ended_at = now() - interval '1h'")
    assert late() == [["bob"]]


def test_a_retry_that_comes_due_between_two_steps_still_gets_in_line(team, trio):
    trio.operator.handoff("bob", "please")
    trio.listen()
    trio.operator.handoff("ann", "please")
    assert trio.exit("bob", 75) == ["ann"]
    team.sql("UPDATE wakebus.seat SET retry_at = now() + '1 hour' WHERE name = 'bob'")
    trio.call("wake_seats", trio.host, trio.run, "bob")
    team.sql("UPDATE wakebus.seat SET retry_at = now() WHERE name = 'bob'")
    [(_, due_in)] = trio.call("tick_seats", trio.host, trio.run, "bob")
    assert due_in < 1
