"""Requests that are sent on a cron line."""

import json
from datetime import UTC, datetime, timedelta

import psycopg

from wakebus.client.history import search
from wakebus.client.records import ScheduleInfo
from wakebus.config.schedules import next_run
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED, RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    raises,
    same,
    step,
)


@step(on=RELOADED)
def each_run_is_sent_once_and_skipped_while_one_is_open(bus: Bus, bob: Seat, ann: Seat) -> None:
    nightly = {"cron": "0 2 * * *", "timezone": "Asia/Tokyo", "to": ann, "body": "Update."}
    often = {"cron": "* * * * * *", "to": bob, "body": "Look.", "budget": "5usd"}
    bus.settings["schedules"] = {"nightly": nightly, "often": often}
    bus.hang_up()

    def schedule(name: str) -> ScheduleInfo:
        return next(it for it in bus.operator.schedules() if it.name == name)

    session = bob.booted()
    eventually(lambda: schedule("often").skipped, "a run to be skipped")
    [run] = [it for it in session.bus.inbox() if it.kind == "request"]
    same((run.sender, run.body), ("operator", "Look."))
    same([it.limit for it in bus.operator.spending.budgets() if it.request == run.id], [5])
    session.bus.reply(run.id, "done")
    becomes(bob.unread, ["request"])
    due = eventually(lambda: schedule("nightly").next_at, "the time of the next run")
    same(f"{due.astimezone(UTC):%R}", "17:00")

    bus.sql(
        "UPDATE wakebus.schedule SET next_at = next_at - interval '9 days' WHERE recipient = %s",
        ann,
    )
    del bus.settings["schedules"]["often"]
    bus.hang_up()
    ann.booted()
    same([(it.name, it.skipped) for it in bus.operator.schedules()], [("nightly", 0)])
    same(bus.column("SELECT next_at > now() FROM wakebus.schedule"), [True])
    same(ann.unread().count("request"), 1)


@step(on=CROWDED, ceo=HUMAN, cto=HUMAN)
def an_edit_counts_and_two_hosts_send_one_run(bus: Bus, ceo: Seat, cto: Seat) -> None:
    def declare(host: str, **changes: object) -> list[datetime | None]:
        given = {
            "name": "both",
            "cron": "@daily",
            "timezone": "UTC",
            "recipient": ceo,
            "body": "Old.",
        }
        bus.sql("SELECT wakebus.declare_schedules(%s, %s)", host, json.dumps([given | changes]))
        return [it.next_at for it in bus.operator.schedules()]

    def advance(due: datetime | None, to: datetime) -> None:
        bus.sql("SELECT wakebus.advance_schedule('both', %s, %s)", due, to)

    first, second, third = (datetime.now(UTC) + timedelta(days) for days in (1, 2, 3))
    edit = {"recipient": cto, "body": "New.", "budget_unit": "usd", "budget_amount": 7}
    with bus.undone():
        declare("rehearsal")
        advance(None, first)
        same((declare("far", **edit), ceo.unread()), ([first], []))
        for _ in ("rehearsal", "far"):
            advance(first, second)
            for run in (reader := bus.acting_as(cto)).inbox():
                has([(it.request, it.limit) for it in reader.spending.budgets()], (run.id, 7))
                reader.reply(run.id, "done")
        same([it.text for it in search(bus.operator.caller, recipient=cto)], ["New."])

        bus.sql("UPDATE wakebus.seat SET retired = true WHERE name = %s", cto)
        advance(second, third)
        has(cto.alerts()[0], "not sent")
        bus.sql("SELECT wakebus.declare_schedules('far', '[]')")
        same(declare("rehearsal"), [third])
        same(declare("rehearsal", cron="@hourly"), [None])
        advance(None, first)
        same(declare("rehearsal", cron="@hourly", timezone="Asia/Tokyo"), [None])
    with raises(psycopg.Error, "nobody"):
        declare("rehearsal", recipient="nobody")


@step()
def a_daily_run_comes_once_a_day_when_the_clocks_change(bus: Bus) -> None:
    for month, day, times in (
        (3, 27, ["28 01:00", "29 00:30"]),
        (10, 30, ["31 00:30", "01 01:30"]),
    ):
        moment = datetime(2027, month, day, 12, tzinfo=UTC)
        for expected in times:
            moment = next_run("30 2 * * *", "Europe/Berlin", moment)
            same(f"{moment:%d %R}", expected)
    same(f"{next_run('@daily', 'UTC', moment):%d %R}", "02 00:00")
