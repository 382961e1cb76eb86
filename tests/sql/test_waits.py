"""A wait excuses only what it serves, and no mail that was read is dropped in silence."""

import pytest

from tests.sql.stage import ENGINE


def begin_wait(stage, kind, request):
    bob = stage.live["bob"]
    if kind == "question":
        bob.handoff("operator", "Which one?", kind="decision")
    elif kind == "timer":
        bob.reply(request, "later", wake_in=86400)
    elif kind == "approval":
        bob.session.ask_permission("Bash", {"command": "make"})
    else:
        stage.operator.board.promise("key")
        bob.board.watch("key")


@pytest.mark.parametrize("wait", ["question", "timer", "approval", "promised key"])
def test_an_old_wait_does_not_excuse_a_new_request(team, stage, wait):
    old = stage.up("bob").ask("bob")
    begin_wait(stage, wait, old)
    assert stage.exit("bob") == []

    new = stage.ask("bob")
    assert stage.exit("bob") == ["bob"]
    assert [(it.kind, it.reply_to) for it in stage.live["bob"].inbox()] == [("reminder", new)]
    assert stage.exit("bob") == []
    assert (stage.state(old), stage.state(new)) == ("open", "failed")
    assert team.replies(old, "reminder") == []
    assert stage.seat("bob").state == "waiting"


def test_the_reminder_of_a_running_session_comes_on_time_beside_an_old_wait(team, stage):
    old = stage.up("bob").ask("bob")
    begin_wait(stage, "question", old)
    new = stage.ask("bob")
    team.sql("UPDATE wakebus.agent_org_handoff SET remind_at = remind_at - interval '6 minutes'")
    stage.listen()
    assert ("reminded" in team.events(old), "reminded" in team.events(new)) == (False, True)


def test_requests_that_were_read_one_by_one_and_then_delegated_are_all_excused(stage):
    first, second = stage.up("lead worker").ask("lead"), stage.ask("lead")
    stage.live["lead"].handoff("worker", "both")
    assert stage.exit("lead") == ["worker"]
    assert (stage.state(first), stage.state(second)) == ("open", "open")


def test_a_wait_for_one_named_request_does_not_excuse_the_other(stage):
    first, second = stage.up("lead worker").ask("lead"), stage.ask("lead")
    stage.live["lead"].handoff("worker", "only this", cause=first)
    assert sorted(stage.exit("lead")) == ["lead", "worker"]
    assert [it.reply_to for it in stage.live["lead"].inbox() if it.kind == "reminder"] == [second]


def test_an_old_wait_does_not_keep_a_new_promise_open(stage):
    begin_wait(stage, "question", stage.up("bob").ask("bob"))
    stage.exit("bob")
    new = stage.ask("bob")
    stage.live["bob"].board.promise("result")
    stage.live["bob"].reply(new, "I will")
    stage.exit("bob")
    assert "did not write it" in stage.operator.board.get("result").error


def send_waking_mail(stage, kind):
    if kind == "board":
        stage.operator.board.set("key", "new")
    else:
        started = stage.ask("bob")
        asked = stage.live["bob"].handoff("operator", "Which one?")
        stage.live["bob"].reply(started, "started")
        stage.exit("bob")
        if kind == "answer":
            stage.operator.reply(asked.id, "this one")
        else:
            stage.operator.cancel(asked.id)
    assert stage.listen() == ["bob"]


@pytest.mark.parametrize("kind", ["board", "answer", "failure"])
def test_mail_that_a_crashed_session_read_is_tried_again_and_then_a_person_is_told(stage, kind):
    send_waking_mail(stage.up({"bob": ENGINE | {"watch": ["key"]}}), kind)
    mail = stage.live["bob"].inbox()[-1]
    assert (mail.kind, stage.exit("bob", 1), stage.alerts()) == (kind, ["bob"], [])
    assert [(it.id, it.again) for it in stage.live["bob"].inbox()] == [(mail.id, True)]
    assert stage.exit("bob", -9) == []
    [alert] = stage.alerts()
    assert f"signal 9 twice after reading this mail, which is not tried again: {kind}" in alert


def test_an_answer_is_not_tried_again_when_the_crash_failed_its_request(stage):
    root = stage.up("lead").ask("lead")
    asked = stage.live["lead"].handoff("operator", "Which one?")
    stage.operator.reply(asked.id, "this one")
    stage.live["lead"].inbox()
    assert (stage.exit("lead", 1), stage.state(root)) == ([], "failed")


def test_a_session_that_was_interrupted_after_its_reminder_goes_on_and_is_told(stage):
    request = stage.up("bob").ask("bob")
    stage.exit("bob")
    stage.live["bob"].inbox()
    assert stage.exit("bob", None) == ["bob"]
    assert "your work on it was interrupted" in stage.wakes["bob"]
    assert [(it.kind, it.again) for it in stage.live["bob"].inbox()] == [("reminder", True)]
    assert stage.state(request) == "open"
