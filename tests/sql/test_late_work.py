"""Each rule of the sweep finds its fault, and is quiet while waiting is right.

The stage stands in for the listener, so a listener that fails to act is one that is not called.
"""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.sql.stage import COMMAND, ENGINE
from wakebus.db.connection import connect

HOUR = timedelta(hours=1)
AT_ONCE = timedelta(0)


def late(stage, after=AT_ONCE, confirm=AT_ONCE):
    rows = stage.call("look_for_late_work", [stage.host], after, confirm)
    return sorted((rule, subject) for rule, *_, subjects, _ in rows for subject in subjects or ())


def change(stage, statement):
    stage.team.sql(f"UPDATE wakebus.{statement}")


def take_in(stage):
    """As a listener that acknowledges mail, and then wakes nobody."""
    change(stage, "agent_org_handoff SET seen = true, remind_at = now() + '1h' WHERE is_open")
    change(stage, "agent_org_handoff SET seen = true")


def replace_function(stage, name, body):
    [(header,)] = stage.team.sql(
        "SELECT format('%%s(%%s) RETURNS %%s', proname, pg_get_function_arguments(oid),"
        " pg_get_function_result(oid)) FROM pg_proc WHERE proname = %s",
        name,
    )
    stage.team.sql(
        f"CREATE OR REPLACE FUNCTION wakebus.{header} LANGUAGE plpgsql AS $$ BEGIN {body}; END $$"
    )


def test_mail_that_is_not_taken_in_even_for_a_paused_seat(stage):
    stage.up("bob").call("pause_seats", None, "bob")
    stage.operator.handoff("bob", "please")
    assert late(stage, after=HOUR) == []
    assert late(stage) == [("intake", "bob")]
    stage.listen()
    assert late(stage) == []


def test_a_suspect_is_reported_only_once_every_look_for_a_while_has_found_it(stage):
    stage.up("bob").call("pause_seats", None, "bob")
    stage.operator.handoff("bob", "please")
    assert late(stage, confirm=HOUR) == []
    change(stage, "suspect SET since = since - interval '1h'")
    assert late(stage, confirm=HOUR) == [("intake", "bob")]
    stage.listen()
    stage.operator.handoff("bob", "more")
    assert late(stage, confirm=HOUR) == []


@pytest.mark.parametrize("sleeps", [True, False])
def test_time_on_a_host_that_sleeps_counts_only_up_to_its_heartbeat(stage, sleeps):
    stage.up("bob", sleeps=sleeps).call("pause_seats", None, "bob")
    stage.operator.handoff("bob", "please")
    assert late(stage) == ([] if sleeps else [("intake", "bob")])
    for _ in range(2):
        late(stage)
        stage.call("heartbeat", stage.host, stage.run, [])
    assert late(stage) == [("intake", "bob")]


@pytest.mark.parametrize("sleeps", [True, False])
def test_only_a_host_that_sleeps_is_excused_for_a_gap_in_its_heartbeats(stage, sleeps):
    stage.up("bob", sleeps=sleeps).operator.handoff("bob", "please")
    change(stage, "agent_org_handoff SET created_at = now() - interval '1h'")
    change(
        stage, "host SET awake_since = now() - interval '1h', heartbeat_at = now() - interval '1m'"
    )
    stage.call("heartbeat", stage.host, stage.run, [])
    found = stage.call("troubled_seats", HOUR, HOUR / 4, HOUR)
    assert [row[0] for row in found] == ([] if sleeps else ["unread"])


@pytest.mark.parametrize(
    ("column", "rule"), [("wake_at", "timer"), ("deadline", "deadline"), ("remind_at", "reminder")]
)
def test_what_has_a_time(stage, column, rule):
    request = stage.up("bob").ask("bob")
    change(stage, f"agent_org_handoff SET {column} = now() + '1h' WHERE id = {request}")
    assert late(stage) == []
    change(stage, f"agent_org_handoff SET {column} = now() WHERE id = {request}")
    assert late(stage) == [(rule, "bob")]
    stage.listen()
    assert late(stage) == []


def test_a_reminder_waits_while_its_clock_is_rightly_stopped(stage):
    stage.up("bob").ask("bob")
    stage.call("pause_seats", None, "bob")
    stage.listen()
    change(stage, "agent_org_handoff SET remind_at = now() WHERE is_open")
    assert late(stage) == []
    stage.call("resume_seats", None, "bob")
    assert late(stage) == [("reminder", "bob")]


def test_a_reminder_that_was_lost_or_waits_for_nothing(stage):
    stage.up("bob").ask("bob")
    question = stage.live["bob"].handoff("operator", "which?").id
    stage.listen()
    assert late(stage) == []
    change(stage, f"agent_org_handoff SET outcome = 'answered' WHERE id = {question}")
    assert late(stage) == [("reminder", "bob")]
    change(stage, "agent_org_handoff SET reminder_waits_for = NULL")
    assert late(stage) == [("reminder", "bob")]


def test_a_boot_unless_the_seat_is_paused(stage):
    stage.up("bob").operator.handoff("bob", "please")
    take_in(stage)
    assert late(stage) == [("boot", "bob")]
    stage.call("pause_seats", None, "bob")
    assert late(stage) == []


@pytest.mark.parametrize("at_usage_limit", [False, True])
def test_a_retry_once_its_time_has_come(stage, at_usage_limit):
    stage.up("bob").ask("bob")
    until = datetime.now(UTC) + HOUR if at_usage_limit else None
    change(stage, "seat SET tries = 9 WHERE name = 'bob'")
    stage.live["bob"].session.report(failure="no", retry_at=until)
    stage.exit("bob", 75)
    assert late(stage) == []
    change(stage, "seat SET retry_at = now() WHERE name = 'bob'")
    assert late(stage) == [("retry", "bob")]


def test_a_queue_only_while_the_cap_has_room(stage):
    request = stage.up("ann bob cy", max_sessions=1).ask("ann")
    for seat in ("bob", "cy"):
        stage.operator.handoff(seat, "please")
    stage.listen()
    assert late(stage) == []
    stage.live["ann"].reply(request, "done")
    stage.listen()
    stage.call("end_session", stage.live["ann"].session.id, 0)
    assert late(stage) == [("queue", "bob")]


def test_a_blocked_session_leaves_room(stage):
    stage.up("ann bob", max_sessions=1).ask("ann")
    asked = stage.live["ann"].handoff("bob", "please").id
    stage.listen()
    assert late(stage) == []
    with closing(connect(stage.team.url)) as waiting:
        stage.live["ann"].caller.call("begin_wait", asked, on=waiting)
        assert late(stage) == [("queue", "bob")]
        assert stage.listen() == ["bob"]
        assert late(stage) == []


def test_a_shared_checkout_only_while_it_is_free(stage):
    stage.up("ann bob cy")
    change(stage, "seat SET checkout = '/app' WHERE NOT human")
    request = stage.ask("ann")
    for seat in ("bob", "cy"):
        stage.operator.handoff(seat, "please")
    stage.live["ann"].reply(request, "done")
    stage.listen()
    assert late(stage) == []
    stage.call("end_session", stage.live["ann"].session.id, 0)
    assert late(stage) == [("checkout", "bob")]


def test_a_nudge_and_its_repeat(stage):
    request = stage.up("bob").ask("bob")
    stage.live["bob"].reply(request, "done")
    stage.operator.handoff("bob", "more")
    stage.listen()
    assert late(stage) == []  # No wake can reach the session.
    stage.live["bob"].session.report(nudgeable=True, busy=False)
    assert late(stage) == [("nudge", "bob")]
    stage.call("wake_seats", stage.host, stage.run, "bob")
    assert late(stage) == []
    change(stage, "session SET woken_at = now() - interval '3m', active_at = now() - interval '3m'")
    assert late(stage) == [("nudge", "bob")]


def test_a_page(stage):
    stage.up({"pat": {"human": True, "notify": ["true"]}}).operator.handoff("pat", "please")
    take_in(stage)
    change(stage, "seat SET news = true WHERE name = 'pat'")
    assert late(stage) == [("page", "pat")]
    stage.call("wake_seats", stage.host, stage.run, "pat")
    assert late(stage) == []


@pytest.mark.parametrize("waits_for", ["nothing", "an answer", "a timer", "an approval"])
def test_a_request_that_its_session_left(stage, waits_for):
    request = stage.up("bob").ask("bob")
    bob = stage.live["bob"]
    if waits_for == "an answer":
        bob.handoff("operator", "which?")
    elif waits_for == "a timer":
        bob.reply(request, "later", wake_in=HOUR)
    elif waits_for == "an approval":
        bob.session.ask_permission("Bash", {"command": "make"})
    stage.listen()
    stage.call("end_session", bob.session.id, 0)
    assert late(stage) == ([("request", "bob")] if waits_for == "nothing" else [])


@pytest.mark.parametrize("waits", [False, True])
def test_a_promise_that_its_session_left(stage, waits):
    request = stage.up("bob").ask("bob")
    bob = stage.live["bob"]
    bob.board.promise("plan")
    if waits:
        bob.handoff("operator", "which?")
    bob.reply(request, "done")
    stage.listen()
    assert late(stage) == []
    stage.call("end_session", bob.session.id, 0)
    assert late(stage) == ([] if waits else [("promise", "bob")])


def test_a_schedule(stage):
    stage.up("bob", schedules={"nightly": {"cron": "0 2 * * *", "to": "bob", "body": "Go"}})
    change(stage, "schedule SET next_at = now() + '1h'")
    assert late(stage) == []
    change(stage, "schedule SET next_at = now()")
    assert late(stage) == [("schedule", "nightly")]


@pytest.mark.parametrize("is_adopted", [False, True])
def test_a_session_that_a_new_listener_neither_adopts_nor_reclaims(stage, is_adopted):
    stage.up("bob").ask("bob")
    session = stage.live["bob"].session.id
    [(run,)] = stage.call("start_listener", stage.host, stage.host, 2, "{}", ["bob"])
    assert late(stage) == []
    stage.call("heartbeat", stage.host, run, [session] * is_adopted)
    assert late(stage) == ([] if is_adopted else [("reclaim", "bob")])


def test_a_stopped_session_that_goes_on(stage):
    stage.up("bob").ask("bob")
    stage.call("stop_seats", None, "bob")
    assert late(stage, after=HOUR) == []
    assert late(stage) == [("stop", "bob")]


def test_a_wake_limit_that_holds_was_lowered_or_was_passed(stage):
    for _ in range(2):
        request = stage.up("bob").ask("bob")
        stage.live["bob"].reply(request, "done")
        stage.exit("bob")
    stage.up("bob", wake_limit="1/1h").operator.handoff("bob", "please")
    assert (stage.listen(), late(stage)) == ([], [])
    replace_function(stage, "wake_limit", "RETURN NULL")
    assert (stage.listen(), late(stage)) == (["bob"], [("wake limit", "bob")])


def test_a_cap_that_was_lowered_or_was_passed(stage):
    stage.up("ann bob cy di").ask("ann")
    stage.ask("bob")
    stage.up("ann bob cy di", max_sessions=1)
    assert late(stage) == []
    replace_function(stage, "is_blocked", "RETURN true")
    stage.ask("cy")
    stage.ask("di")
    assert late(stage) == [("cap", "max_sessions")]


def test_a_turn_that_its_runner_has_not_ended(stage):
    stage.up("bob", max_turn="10m").ask("bob")
    change(stage, "host SET awake_since = now() - interval '1h'")
    change(stage, "session SET turn_began_at = now() - interval '15m'")
    assert late(stage) == []
    change(stage, "session SET turn_began_at = now() - interval '25m'")
    assert late(stage) == [("max_turn", "bob")]
    stage.up("bob", max_turn="5m")  # The session keeps the limit that it was started with.
    assert late(stage) == []


def test_a_send_limit_that_was_lowered_or_was_passed(stage):
    stage.up("bob").ask("bob")
    for _ in range(20):
        stage.live["bob"].handoff("operator", "news", kind="report")
    stage.up("bob", send_limit={"messages": 2})
    assert late(stage) == []
    change(stage, "seat SET limits_since = now() - interval '1h'")
    assert late(stage) == [("send limit", "bob")]


def test_a_request_that_is_too_deep_and_not_held(stage):
    stage.up("ann bob", max_depth=1).ask("ann")
    stage.live["ann"].handoff("bob", "deeper")
    stage.listen()
    assert late(stage) == []
    change(stage, "agent_org_handoff SET held = false, remind_at = now() + '1h' WHERE held")
    assert late(stage) == [("depth", "ann")]


def test_a_budget_holds_back_only_those_who_spend(stage):
    stage.up({"ann": ENGINE, "bob": ENGINE, "script": COMMAND}, budget="1usd/1h").ask("ann")
    assert stage.spend("ann", usd=2).halt
    stage.finish("ann")
    for seat in ("bob", "script"):
        stage.operator.handoff(seat, "please")
    take_in(stage)
    assert late(stage) == [("boot", "script")]
    stage.listen()
    assert late(stage) == []
    stage.age_spending("2h")
    assert late(stage) == [("boot", "ann"), ("boot", "bob")]


def test_a_budget_that_nobody_noticed_was_used_up(stage):
    stage.up({"bob": ENGINE | {"budget": "1usd/1h"}}).ask("bob")
    replace_function(stage, "review_budget", "NULL")
    stage.spend("bob", usd=0.9)
    assert late(stage) == []
    stage.spend("bob", usd=0.1)
    assert late(stage) == [("budget", "bob")]
    stage.call("add_to_budget", None, "usd", "1", "bob")
    assert late(stage) == []


@pytest.mark.parametrize("is_of_task", [False, True])
def test_a_session_that_goes_on_past_a_budget(stage, is_of_task):
    stage.up("bob", budget=[] if is_of_task else "1usd/1h")
    request = stage.ask("bob", budget="1usd" if is_of_task else None)
    stage.spend("bob", usd=2)
    stage.spend("bob", usd=1)  # It was under way.
    stage.listen()
    minute = timedelta(minutes=1)
    assert late(stage, after=minute) == []
    change(stage, "session SET started_at = started_at - interval '10m'")
    change(stage, "account SET exhausted_at = exhausted_at - interval '5m'")
    change(stage, "budget SET told_at = told_at - interval '5m'")
    change(stage, "model_call SET at = at - usd * interval '150s'")
    stage.spend("bob", usd=1)
    subject = f"request {request}" if is_of_task else "the bus"
    assert late(stage, after=minute) == [("budget", subject)]


def test_mail_is_set_aside_only_while_its_task_is_out_of_budget(stage):
    request = stage.up("bob").ask("bob", budget="1usd")
    stage.spend("bob", usd=2)
    stage.finish("bob")
    assert late(stage) == []
    change(stage, "account SET exhausted_at = NULL")
    assert late(stage) == [("budget", f"request {request}")]
    change(stage, "account SET amount = 5")
    assert late(stage) == [("set aside", "bob")]


def troubled_queues(stage, after=AT_ONCE):
    return stage.call("troubled_queues", after, after)


def test_queues(stage):
    stage.operator.enqueue("builds", "one")
    assert troubled_queues(stage, HOUR) == []
    assert troubled_queues(stage) == [("no worker", "builds")]
    [(secret,)] = stage.call("start_worker", None, "builds", HOUR, 1, AT_ONCE)
    assert troubled_queues(stage) == []
    change(stage, "worker SET idle = true")
    assert troubled_queues(stage) == [("unclaimed", "builds")]
    [([turn, [job], *_], _)] = stage.call("claim_jobs", None, secret, 0, 0, "{}", 1)
    assert troubled_queues(stage) == []
    stage.call("claim_jobs", None, secret, turn, 1, f'{{"{job}": "no"}}', 1)
    assert troubled_queues(stage) == [("failed", "builds")]


def test_a_job_in_the_hands_of_a_worker_that_died(stage):
    stage.operator.enqueue("builds", "one")
    [(secret,)] = stage.call("start_worker", None, "builds", HOUR, 1, AT_ONCE)
    stage.call("claim_jobs", None, secret, 0, 0, "{}", 1)
    stage.connection.execute("SELECT pg_advisory_unlock_all()")
    assert troubled_queues(stage) == [("no worker", "builds")]


def test_runners_and_workers_on_old_code(stage):
    def deploy(digest):
        code = f'{{"digest": "{digest}"}}'
        [(stage.run,)] = stage.call("start_listener", stage.host, stage.host, 1, code, [])

    deploy("old")
    stage.up({"ann": ENGINE, "bob": ENGINE, "script": COMMAND}).ask("ann")
    stage.ask("script")
    stage.call("start_worker", None, "builds", HOUR, 1, AT_ONCE, "old")
    deploy("old")
    assert stage.call("runners_on_old_code", AT_ONCE) == stage.call("queues_on_old_code") == []
    deploy("new")
    stage.ask("bob")
    assert stage.call("runners_on_old_code", HOUR) == []
    assert stage.call("runners_on_old_code", AT_ONCE) == [("here", ["ann"])]
    assert stage.call("queues_on_old_code") == [("builds",)]
