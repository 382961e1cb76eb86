"""A task's cost and budget, with everything that it leads to."""

from contextlib import closing
from datetime import timedelta

import pytest

from tests.sql.stage import Stage


def cost(stage, request):
    return stage.operator.spending.of_request(request).usd


def delegate(stage, sender, to, **options):
    sent = stage.live[sender].handoff(to, "part", **options)
    stage.listen()
    stage.live[to].inbox()
    return sent.id


def test_a_tasks_cost_has_all_that_it_led_to_and_nothing_else(stage):
    root = stage.up("lead worker").operator.handoff("lead", "please").id
    stage.listen()
    stage.spend("lead", 1)  # before it has read anything
    stage.live["lead"].inbox()
    part = delegate(stage, "lead", "worker")
    stage.finish("lead")
    stage.spend("worker", 2)
    stage.live["worker"].reply(part, "done")
    stage.spend("worker", 4)  # after its answer
    other = stage.ask("worker")
    stage.spend("worker", 8)
    stage.spend("lead", 16)  # woken by the answer
    assert [cost(stage, it) for it in (root, part, other)] == [23, 6, 8]


def test_several_tasks_in_hand_share_a_call_and_what_they_lead_to(stage):
    stage.up("lead worker")
    first, second = (stage.operator.handoff("lead", "please").id for _ in range(2))
    stage.listen()
    stage.live["lead"].inbox()
    stage.spend("lead", 2)
    shared = delegate(stage, "lead", "worker")
    stage.spend("worker", 4)
    assert [cost(stage, it) for it in (first, second, shared)] == [3, 3, 4]


@pytest.mark.parametrize("way", ["plainly", "with a larger budget", "naming a finished request"])
def test_delegating_does_not_escape_the_budget(team, stage, way):
    finished = stage.up("lead").ask("lead")
    stage.live["lead"].reply(finished, "done")
    root = stage.ask("lead", budget="$1")
    options = {"plainly": {}, "with a larger budget": {"budget": "99usd"}}
    with closing(Stage(team, "there")) as there:
        there.up("worker")
        stage.live["lead"].handoff("worker", "part", **options.get(way, {"cause": finished}))
        there.listen()
        assert f"the budget of $1.00 for request {root} is used up" in there.spend("worker", 2).halt
        assert there.finish("worker") == []
    assert stage.live["lead"].session.check_turn().halt


def test_an_exhausted_task_waits_whole_and_holds_up_no_other(team, stage):
    root = stage.up("lead worker").ask("lead", budget="10usd")
    part = delegate(stage, "lead", "worker")
    stage.finish("lead")
    assert stage.spend("worker", 8).halt is None
    assert stage.spend("worker", 2)[:2] == (
        f"Stop working on request {part} for now: the budget of $10.00 for request {root} is used "
        "up. You will be woken when it has more.",
        None,
    )
    assert stage.finish("worker") == []
    assert (stage.state(root), stage.state(part)) == ("open", "open")
    assert stage.seat("worker")[3:5] == ("deferred", "its task's budget is used up")
    warning, alert = stage.alerts()
    assert warning.startswith("80%")
    assert f"cw budget add 10usd --request {root}" in alert

    other = stage.ask("worker")
    assert stage.spend("worker", 50).halt is None
    stage.live["worker"].reply(other, "done")
    assert stage.finish("worker") == []
    stage.call("prune", timedelta(0))
    assert [len(team.replies(it, "report")) for it in (root, part)] == [1, 1]

    stage.operator.spending.add("5usd", request=root)
    assert "worker" in stage.listen()
    assert [(it.id, it.again) for it in stage.live["worker"].inbox()] == [(part, True)]
    assert stage.spend("worker", 1).halt is None
    assert (cost(stage, root), team.replies(part, "reminder")) == (11, [])


def test_a_turn_with_other_work_is_told_and_goes_on_with_that(stage):
    stage.up("lead worker")
    poor = stage.operator.handoff("lead", "one", budget="1usd").id
    rich = stage.operator.handoff("lead", "two").id
    stage.listen()
    stage.live["lead"].inbox()
    ruling = stage.spend("lead", 2)
    assert f"Stop working on request {poor}" in ruling.prompt
    assert f"Go on with your other work: request {rich}." in ruling.prompt
    assert stage.spend("lead", 4).halt is None
    delegate(stage, "lead", "worker")
    assert stage.spend("worker", 8).halt is None
    assert (cost(stage, poor), cost(stage, rich)) == (1, 13)


def test_an_answer_in_an_exhausted_task_wakes_nobody_until_there_is_budget(stage):
    root = stage.up("lead worker").ask("lead", budget="1usd")
    part = delegate(stage, "lead", "worker")
    stage.finish("lead")
    stage.spend("worker", 1)
    stage.live["worker"].reply(part, "just in time")
    assert stage.finish("worker") == []
    stage.operator.spending.add("1usd", request=root)
    assert stage.listen() == ["lead"]
    assert "just in time" in [it.body for it in stage.live["lead"].inbox()]


def test_cancelling_an_exhausted_task_leaves_nothing_waiting(stage):
    root = stage.up("lead worker").ask("lead", budget="1usd")
    part = delegate(stage, "lead", "worker")
    stage.finish("lead")
    stage.spend("worker", 1)
    stage.live["worker"].reply(part, "just in time")
    stage.finish("worker")
    stage.operator.cancel(root)
    assert stage.listen() == []
    assert [stage.seat(name).state for name in ("lead", "worker")] == ["asleep"] * 2
    assert [it.request for it in stage.operator.spending.budgets()] == [None]


def test_an_agent_that_loops_after_its_answer_still_meets_the_budget(stage):
    root = stage.up("bob").ask("bob", budget="100tokens")
    stage.live["bob"].reply(root, "done")
    assert stage.spend("bob", tokens=100).halt
    assert stage.finish("bob") == []


def test_a_budget_outlasts_the_pruning_of_its_request(team, stage):
    root = stage.up("lead worker").ask("lead", budget="2usd")
    stage.spend("lead", 1)
    stage.operator.control.pause("worker")
    stage.live["lead"].handoff("worker", "part")
    stage.live["lead"].reply(root, "started")
    stage.finish("lead")
    stage.operator.inbox()
    stage.call("prune", timedelta(0))
    assert team.sql("SELECT id FROM wakebus.agent_org_handoff WHERE id = %s", root) == []
    stage.operator.control.resume("worker")
    stage.listen()
    assert stage.spend("worker", 1).halt
