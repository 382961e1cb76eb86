"""Metering, and budgets over sliding windows."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from tests.harness.team import eventually
from tests.sql.stage import COMMAND, ENGINE, Stage
from wakebus import Refused
from wakebus.client.spending import ModelCall


def test_a_call_is_recorded_once_with_all_that_is_known_about_it(team, stage):
    request = stage.up("bob").ask("bob")
    bob, made = stage.live["bob"], ModelCall("one", "m", 1, 20, 300, 4000, Decimal("0.5"))
    for _ in range(2):
        assert bob.session.record_calls([made]) == (None, None, True)
    assert team.sql(
        "SELECT seat, session, tasks, model, input_tokens, cache_read_tokens, cache_write_tokens,"
        " output_tokens, usd FROM wakebus.model_call"
    ) == [("bob", bob.session.id, [request], "m", 1, 20, 300, 4000, Decimal("0.5"))]
    usage = {"input_tokens": 321, "output_tokens": 4000, "usd": 0.5}
    assert team.json("show", request, env={"CW_DATABASE_URL": team.url})["usage"] == usage


@pytest.mark.parametrize("wrong", [{"output_tokens": -1}, {"usd": "NaN"}, {"key": ""}])
def test_a_call_that_makes_no_sense_is_refused(stage, wrong):
    stage.up("bob").ask("bob")
    made = ModelCall("one", "m", 1, 0, 0, 1, Decimal(1))._replace(**wrong)
    with pytest.raises(Refused, match="model call"):
        stage.live["bob"].session.record_calls([made])


def test_a_session_that_was_just_stopped_still_says_what_it_spent(stage):
    stage.up("bob").ask("bob")
    stage.operator.control.stop("bob")
    assert stage.spend("bob", 1).halt
    assert stage.operator.spending.by_seat()[0].usd == 1


@pytest.mark.parametrize("scope", ["bus", "seat"])
@pytest.mark.parametrize("way_on", ["add", "window", "file"])
def test_work_stops_at_the_budget_and_goes_on_when_there_is_room(team, stage, scope, way_on):
    def up(budget):
        if scope == "bus":
            return stage.up("bob", budget=budget)
        return stage.up({"bob": ENGINE | {"budget": budget}})

    request = up("10usd/1h").ask("bob")
    stage.live["bob"].session.report(conversation="the first")
    assert (stage.spend("bob", 7.9).halt, stage.alerts()) == (None, [])
    for usd in (0.1, 1):
        assert stage.spend("bob", usd).halt is None
    [warning] = stage.alerts()
    assert warning.startswith("80% of ")

    for _ in range(2):  # the second is the one more call
        assert "budget of $10.00/1h is used up" in stage.spend("bob", 1).halt
    assert stage.finish("bob") == []
    later = stage.operator.handoff("bob", "more").id
    assert stage.listen() == []
    assert (stage.state(request), stage.seat("bob").state) == ("open", "deferred")
    assert "used up" in stage.seat("bob").reason
    assert "cw budget add 10usd" in stage.alerts()[1]
    assert "used up" in team.replies(later, "ack")[0]

    if way_on == "add":
        stage.operator.spending.add("5usd", seat="bob" if scope == "seat" else None)
    elif way_on == "window":
        stage.age_spending("59 minutes")
        assert stage.listen() == []
        stage.age_spending("61 seconds")
    else:
        up("50usd/1h")
    assert stage.listen() == ["bob"]
    assert [(it.id, it.again) for it in stage.live["bob"].inbox()] == [
        (request, True),
        (later, False),
    ]
    assert team.sql("SELECT conversation FROM wakebus.seat WHERE name = 'bob'") == [("the first",)]
    assert stage.spend("bob", 0.5).halt is None
    assert (len(team.replies(request, "report")), team.replies(later, "report")) == (1, [])
    assert (len(stage.alerts()), team.replies(request, "reminder")) == (2, [])


def test_a_turn_that_is_halted_before_it_reads_is_no_failed_try(team, stage):
    stage.up("bob", budget="100tokens/1h").operator.handoff("bob", "please")
    stage.listen()
    assert stage.spend("bob", tokens=100).halt
    stage.exit("bob")
    assert team.sql("SELECT tries FROM wakebus.seat WHERE name = 'bob'") == [(0,)]


def test_a_seats_budget_holds_up_no_other_seat_and_the_buss_none_that_spends_nothing(stage):
    seats = {"bob": ENGINE | {"budget": "1usd/1h"}, "ann": ENGINE, "script": COMMAND}
    stage.up(seats, budget="5usd/1h").ask("bob")
    assert stage.spend("bob", 1).halt
    stage.ask("ann")
    assert stage.spend("ann", 3).halt is None
    assert "the bus's budget" in stage.spend("ann", 1).halt
    stage.ask("script")


def test_a_command_that_reports_usage_is_ended_at_the_budget_and_keeps_its_work(stage):
    request = stage.up({"script": COMMAND}, budget="1000tokens/1h").ask("script")
    with pytest.raises(Refused, match="no longer holds"):
        stage.live["script"].session.report(input_tokens=900, output_tokens=100)
    assert (stage.exit("script", -15), stage.state(request)) == ([], "open")
    stage.operator.spending.add("1000 tokens")
    assert stage.listen() == ["script"]


def test_a_connected_session_is_metered_and_never_halted(team, stage):
    stage.up("bob", budget="1usd/1h")
    [(_, token, _)] = stage.call("connect_seat", None, "bob", "here", 1, "", False)
    stage.live["bob"] = type(team.bus).connect(team.url, token=token)
    assert stage.spend("bob", 2).halt is None
    assert [it.exhausted for it in stage.operator.spending.budgets()] == [True]


def test_only_a_person_adds_and_only_to_a_budget_that_exists(stage):
    request = stage.up("bob").ask("bob", budget="1usd")
    for scope in ({}, {"seat": "bob"}, {"request": request}):
        with pytest.raises(Refused, match="Only a person"):
            stage.live["bob"].spending.add("1usd", **scope)
        with pytest.raises(Refused, match="no budget in tokens"):
            stage.operator.spending.add("1tokens", **scope)


def test_pruning_refills_nothing(team, stage):
    request = stage.up("bob", budget="10usd/90d").ask("bob")
    stage.spend("bob", 6, tokens=5)
    stage.live["bob"].reply(request, "done")
    stage.finish("bob")
    stage.operator.inbox()
    stage.age_spending("60 days")
    stage.call("prune", timedelta(0))
    assert team.sql("SELECT count(*) FROM wakebus.session") == [(0,)]
    assert stage.operator.spending.by_seat()[0].input_tokens == 5
    stage.ask("bob")
    assert stage.spend("bob", 4).halt


def test_every_hosts_budget_holds_for_the_whole_bus(team, stage):
    with closing(Stage(team, "there")) as there:
        stage.up("bob", budget="3usd/1h").ask("bob")
        there.up("ann", budget=["3usd/1h", "9usd/1h"]).ask("ann")
        assert [it.limit for it in team.bus.spending.budgets()] == [3, 9]
        stage.up("bob", budget=[])
        assert stage.spend("bob", 2).halt is None
        assert there.spend("ann", 1).halt
        assert stage.live["bob"].session.check_turn().halt


def test_ten_seats_at_once_each_make_at_most_one_call_past_the_budget(team, stage):
    names = [f"seat{number}" for number in range(10)]
    stage.up(" ".join(names), budget="100usd/1h")
    for name in names:
        stage.ask(name)

    def loop(name):
        while not stage.spend(name, 1).halt:
            pass

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(loop, names))
    [(calls,)] = team.sql("SELECT count(*) FROM wakebus.model_call")
    assert team.bus.spending.budgets()[0].spent == calls == 109
    assert len(stage.alerts()) == 2


@pytest.mark.parametrize("seed", range(3))
def test_each_window_holds_the_sum_of_its_calls(stage, seed):
    chance, calls = random.Random(seed), []
    limits = ["9999usd/10m", "999999tokens/1h"]
    stage.up({"ann": ENGINE | {"budget": limits}, "bob": ENGINE}, budget=list(limits))
    stage.ask("ann"), stage.ask("bob")
    for _ in range(60):
        calls.append(
            [0, chance.choice(["ann", "bob"]), chance.randint(0, 9), chance.randint(0, 99)]
        )
        stage.spend(*calls[-1][1:])
        minutes = chance.choice([0, 0, 1, 7, 45])
        stage.age_spending(f"{minutes} minutes")
        for made in calls:
            made[0] += minutes * 60
        for budget in stage.operator.spending.budgets():
            assert budget.spent == sum(
                usd if budget.unit == "usd" else tokens
                for age, seat, usd, tokens in calls
                if age < budget.window and budget.seat in (None, seat)
            )


def test_it_goes_on_only_when_a_tenth_of_the_budget_is_free(stage):
    stage.up("bob", budget="100usd/1h").ask("bob")
    for usd in (4, 7, 89):
        stage.age_spending("10 minutes")
        stage.spend("bob", usd)
    wait = stage.operator.spending.budgets()[0].until - datetime.now(UTC)
    assert timedelta(minutes=49) < wait < timedelta(minutes=51)


def test_renaming_one_seat_does_not_deadlock_with_anothers_model_call(team, stage):
    stage.up("old bob").ask("bob")
    waiting = "SELECT pid FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
    with ThreadPoolExecutor() as pool:
        with stage.connection.transaction():
            stage.call("rename_seat", stage.host, "old", "new")
            call = pool.submit(stage.spend, "bob", 1)
            eventually(lambda: team.sql(waiting, stage.connection.info.backend_pid))
            stage.up("new bob")
        assert call.result().halt is None
