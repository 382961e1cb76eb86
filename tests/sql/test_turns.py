"""What ends a turn, and what becomes of its work."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from wakebus.client.session import TURNS_CHANNEL
from wakebus.db.doorbell import Doorbell


@pytest.mark.parametrize("has_read", [True, False])
@pytest.mark.parametrize("end", ["cancel", "deadline"])
def test_a_turn_that_works_on_nothing_else_is_halted(team, stage, end, has_read):
    request = stage.up("bob").operator.handoff("bob", "please", deadline=3600).id
    stage.listen()
    if has_read:
        stage.live["bob"].inbox()
    with closing(Doorbell(team.url, TURNS_CHANNEL)) as doorbell:
        if end == "cancel":
            stage.operator.cancel(request)
        else:
            team.sql("UPDATE wakebus.agent_org_handoff SET deadline = now()")
            stage.listen()
        assert doorbell.wait(30)
    ruling = stage.live["bob"].session.check_turn()
    assert ruling.halt.startswith(f"Stop working on the request {request}")
    assert (ruling.prompt, stage.finish("bob")) == (None, [])
    assert stage.seat("bob").state == "asleep"


def test_a_turn_with_other_work_is_told_once(stage):
    first, second = stage.up("bob").ask("bob"), stage.ask("bob")
    stage.operator.cancel(first)
    prompt = stage.live["bob"].session.check_turn().prompt
    assert f"Stop working on the request {first}: it was cancelled." in prompt
    assert f"other work: request {second}" in prompt
    assert stage.live["bob"].session.check_turn().halt is None


def test_a_lead_that_was_woken_by_an_answer_is_halted_with_its_request(stage):
    root = stage.up("lead").ask("lead")
    asked = stage.live["lead"].handoff("operator", "Which one?")
    stage.finish("lead")
    stage.operator.reply(asked.id, "this one")
    stage.listen()
    stage.operator.cancel(root)
    assert stage.live["lead"].session.check_turn().halt
    assert stage.finish("lead") == []


def test_cancelling_what_is_not_in_hand_interrupts_nothing(stage):
    stage.up("bob").ask("bob")
    stage.operator.cancel(stage.operator.handoff("bob", "later").id)
    assert stage.live["bob"].session.check_turn().halt is None


@pytest.mark.parametrize("has_read", [True, False])
def test_a_final_limit_fails_the_request_once_with_the_reason(team, stage, has_read):
    request = stage.up("bob").operator.handoff("bob", "please").id
    stage.listen()
    if has_read:
        stage.live["bob"].inbox()
    stage.live["bob"].session.report(last_words="Halfway.")
    stage.live["bob"].session.fail_turn("it reached its own cap")
    assert stage.finish("bob") == []
    [failure] = team.replies(request, "failure")
    assert "it reached its own cap" in failure
    assert failure.endswith("Halfway.")


def test_at_a_usage_limit_senders_hear_until_when_and_work_goes_on_then(team, stage):
    request = stage.up("bob").ask("bob")
    until = datetime.now(UTC) + timedelta(hours=3)
    stage.live["bob"].session.report(failure="limit reached", retry_at=until)
    assert stage.exit("bob", 75) == []
    [notice] = team.replies(request, "report")
    assert f"until {until:%Y-%m-%d %H:%M:%S} UTC" in notice
    assert "usage limit" in stage.seat("bob").reason
    [(_, due_in)] = stage.call("tick_seats", stage.host, stage.run, "bob")
    assert 3 * 3600 - 60 < due_in <= 3 * 3600

    team.sql("UPDATE wakebus.seat SET retry_at = now() WHERE name = 'bob'")
    assert stage.listen() == ["bob"]
    assert [it.id for it in stage.live["bob"].inbox()] == [request]


def test_a_fresh_conversation_gets_every_open_request(stage):
    old = stage.up("bob").ask("bob", "the old one")
    stage.live["bob"].reply(old, "later", wake_in=3600)
    stage.finish("bob")
    new = stage.operator.handoff("bob", "the new one").id
    stage.listen()
    assert f"request {old}" in stage.live["bob"].session.start_afresh()
    assert [it.id for it in stage.live["bob"].inbox()] == [old, new]


def test_the_asker_gets_the_last_words_about_its_own_request_only(team, stage):
    other = stage.up("bob").ask("bob")
    stage.live["bob"].reply(other, "done")
    stage.live["bob"].session.report(last_words="For somebody else.")
    stage.finish("bob")
    request = stage.ask("bob")
    for words in ("The bug is in line 7.", "As I said."):
        stage.live["bob"].inbox()
        stage.live["bob"].session.report(last_words=words)
        stage.finish("bob")
    [failure] = team.replies(request, "failure")
    assert failure.endswith("Its last words were:\nThe bug is in line 7.\n\nAs I said.")


def test_status_says_why_a_live_seat_is_not_nudged(stage):
    stage.up("bob", wake_limit="1/1h").ask("bob")
    stage.live["bob"].session.report(nudgeable=True)
    stage.operator.handoff("bob", "more")
    stage.listen()
    assert (
        stage.seat("bob").reason == "its mail is deferred, because it is at its wake limit of 1/1h"
    )
