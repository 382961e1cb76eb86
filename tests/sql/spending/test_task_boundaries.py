"""Which work belongs to a task, and what becomes of the work around an exhausted one."""

import pytest

from tests.sql.spending.test_tasks import cost, delegate
from tests.sql.stage import COMMAND, ENGINE

WATCHER = {"lead": {**ENGINE, "watch": ["key"]}, "worker": ENGINE}


def waking_mail(stage, seat):
    return [it.kind for it in stage.live[seat].inbox() if it.kind not in ("ack", "report")]


def test_delegating_after_only_a_peek_does_not_escape_the_budget(stage):
    root = stage.up("lead worker").operator.handoff("lead", "please", budget="1usd").id
    stage.listen()
    stage.live["lead"].inbox(peek=True)
    delegate(stage, "lead", "worker")
    assert f"for request {root} is used up" in stage.spend("worker", 1).halt


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_an_exhausted_task_does_not_hold_what_a_later_write_leads_to(stage, is_cancelled):
    root = stage.up({**WATCHER, "other": ENGINE}).ask("lead", budget="1usd")
    stage.spend("lead", 1)
    stage.finish("lead")
    if is_cancelled:
        stage.operator.cancel(root)
    stage.ask("other")
    stage.live["other"].board.set("key", "value")
    assert stage.listen() == ["lead"]
    stage.live["lead"].inbox()
    stage.live["lead"].handoff("worker", "review it")
    assert stage.listen() == ["worker"]


def test_a_lead_that_its_workers_write_wakes_is_still_in_the_task(stage):
    root = stage.up(WATCHER).ask("lead", budget="1usd")
    delegate(stage, "lead", "worker", produces="key")
    stage.finish("lead")
    stage.live["worker"].board.set("key", "value")
    assert stage.listen() == ["lead"]
    assert waking_mail(stage, "lead") == ["board"]
    ruling = stage.spend("lead", 1)
    assert (cost(stage, root), bool(ruling.halt), ruling.prompt) == (1, True, None)
    assert stage.finish("lead") == []


def test_a_turn_goes_on_with_an_unrelated_write(stage):
    root = stage.up(WATCHER).ask("lead", budget="1usd")
    stage.operator.board.set("key", "value")
    stage.live["lead"].inbox()
    assert "Go on with your other work: board" in stage.spend("lead", 1).prompt
    assert stage.spend("lead", 2).halt is None
    assert cost(stage, root) == 1


def test_an_unrelated_write_is_kept_when_an_answered_task_runs_out(stage):
    root = stage.up(WATCHER).ask("lead", budget="1usd")
    stage.operator.board.set("key", "value")
    stage.live["lead"].inbox()
    stage.live["lead"].reply(root, "done")
    assert stage.spend("lead", 1).halt
    assert "board" in stage.live["lead"].session.end_turn()
    assert stage.spend("lead", 1).halt is None


def test_a_command_with_other_work_is_ended_too_and_keeps_that_work(stage):
    stage.up({"script": COMMAND}).operator.handoff("script", "one", budget="1usd")
    rich = stage.operator.handoff("script", "two").id
    stage.listen()
    stage.live["script"].inbox()
    assert stage.spend("script", 2).halt
    assert stage.exit("script", -15) == ["script"]
    assert [it.id for it in stage.live["script"].inbox()] == [rich]


def test_more_budget_does_not_wake_a_lead_that_was_only_waiting(stage):
    root = stage.up("lead worker").ask("lead", budget="1usd")
    delegate(stage, "lead", "worker")
    stage.finish("lead")
    stage.spend("worker", 1)
    stage.finish("worker")
    stage.operator.spending.add("1usd", request=root)
    assert stage.listen() == ["worker"]


@pytest.mark.parametrize("is_exhausted_first", [False, True])
def test_cancelling_a_task_frees_the_work_that_it_shares_with_another(stage, is_exhausted_first):
    poor = stage.up("lead worker").operator.handoff("lead", "one", budget="1usd").id
    stage.ask("lead")
    shared = delegate(stage, "lead", "worker")
    stage.finish("lead")
    if is_exhausted_first:
        stage.spend("worker", 2)
        assert stage.finish("worker") == []
    stage.operator.cancel(poor)
    if is_exhausted_first:
        assert stage.listen() == ["worker"]
        assert [it.id for it in stage.live["worker"].inbox()] == [shared]
    assert stage.spend("worker", 2).halt is None


@pytest.fixture
def late_answer(stage):
    """The lead answered at once, and is now reading the answer to what it had delegated."""
    stage.root = stage.up("lead worker").ask("lead", budget="1usd")
    part = delegate(stage, "lead", "worker")
    stage.live["lead"].reply(stage.root, "started")
    stage.finish("lead")
    stage.live["worker"].reply(part, "done")
    stage.finish("worker")
    assert waking_mail(stage, "lead") == ["answer"]
    return stage


def test_work_on_a_late_answer_goes_on_when_there_is_budget(late_answer):
    assert late_answer.spend("lead", 1).halt
    assert late_answer.finish("lead") == []
    late_answer.operator.spending.add("1usd", request=late_answer.root)
    assert late_answer.listen() == ["lead"]
    assert waking_mail(late_answer, "lead") == ["answer"]


def test_work_on_a_late_answer_outlasts_the_cancel_of_another_request(late_answer):
    late_answer.operator.cancel(late_answer.ask("lead"))
    assert "other work: answer" in late_answer.live["lead"].session.check_turn().prompt


def test_an_exhausted_task_can_be_given_up_after_its_answer(stage):
    root = stage.up("lead worker").ask("lead", budget="1usd")
    part = delegate(stage, "lead", "worker")
    stage.live["lead"].reply(root, "started")
    stage.finish("lead")
    stage.spend("worker", 1)
    stage.live["worker"].reply(part, "just in time")
    stage.finish("worker")
    stage.operator.cancel(root)
    assert (stage.listen(), stage.seat("lead").state) == ([], "asleep")
    assert [it.request for it in stage.operator.spending.budgets()] == [None]


def test_finished_work_is_not_redone_when_its_last_call_uses_up_the_buss_budget(stage):
    root = stage.up("lead worker", budget="1usd/1h").ask("lead")
    part = delegate(stage, "lead", "worker")
    stage.finish("lead")
    stage.live["worker"].reply(part, "done")
    stage.finish("worker")
    stage.live["lead"].inbox()
    stage.live["lead"].reply(root, "done")
    assert stage.spend("lead", 1).halt
    stage.finish("lead")
    stage.operator.spending.add("1usd")
    assert stage.listen() == []


def test_mail_that_slipped_past_the_check_is_set_aside_at_the_first_call(team, stage):
    root = stage.up("lead worker").ask("lead", budget="1usd")
    stage.spend("lead", 1)
    stage.listen()
    part = stage.live["lead"].handoff("worker", "part", cause=root).id
    # As when the send commits between the listener's check and its ack.
    team.sql("UPDATE wakebus.agent_org_handoff SET seen = true WHERE id = %s", part)
    assert stage.listen() == ["worker"]
    assert stage.spend("worker", 1).halt
    assert stage.finish("worker") == []
    assert stage.seat("worker").state == "deferred"
