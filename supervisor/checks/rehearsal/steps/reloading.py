"""Applying a changed wakebus.yaml: seats that come and go, renaming and schedules."""

from datetime import UTC
from decimal import Decimal

import wakebus
from wakebus.client.records import ScheduleInfo
from wakebus.client.spending import ModelCall
from wakebus.supervisor.checks.rehearsal.steps.setups import RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    lacks,
    refused,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


@step(on=RELOADED, bob={"watch": ["SEAT"]}, cy={"budget": "1usd/1h"})
def up_applies_the_file_and_nothing_does_before(
    bus: Bus, ann: Seat, bob: Seat, cy: Seat, parked: Seat
) -> None:
    listener, added = bus.listener, Seat.on(bus, f"new-{ann}")
    owed, retired = ann.at_work()
    retired.bus.board.promise(ann)
    park = "UPDATE wakebus.seat SET tries = 9, trouble = 'it broke', retry_at = now() + '1 hour'"
    bus.sql(f"{park} WHERE name = %s", parked)
    parked.send()
    spent, spending = cy.at_work()
    spending.bus.session.record_calls([ModelCall("one", "model", 1, 0, 0, 1, Decimal(1))])
    spending.await_end()
    bus.seats[added] = bus.seats.pop(ann)
    bus.seats[bob] |= {"env": {"EDITED": "yes"}, "watch": [], "remind_after": "10ms"}
    bus.seats[cy] |= {"budget": "5usd/1h"}
    bus.write_file()
    session = bob.live()
    lacks(session.env, "EDITED")
    session.exit()

    has(bus.up(), ann, bob, added)
    same(bus.listener, listener)
    has(bus.reply(owed, "failure"), "retired")
    await_exit(retired.process)
    refused(ann.send)
    eventually(lambda: bus.operator.board.get(ann).error, "a retired seat's promise to break")
    parked.booted()
    same(bus.operator.board.set(bob, "no longer watched").watchers, 0)
    bus.reply(bob.send(), "reminder")
    same(bob.booted().env.get("EDITED"), "yes")
    has([it.id for it in cy.booted().bus.inbox()], spent)
    added.live().exit()


@step(on=RELOADED)
def a_broken_file_leaves_the_old_settings_in_force(bus: Bus, bob: Seat) -> None:
    listener = bus.listener
    bus.seats[bob]["no_such_setting"] = True
    bus.hang_up()
    del bus.seats[bob]["no_such_setting"]
    bob.live()
    same(bus.listener, listener)


@step(on=RELOADED, ceo=HUMAN)
def a_renamed_seat_keeps_its_work_watches_and_spend(bus: Bus, bob: Seat, ceo: Seat) -> None:
    request, old = bob.at_work()
    old.bus.session.report(conversation=bob)
    old.bus.session.record_calls([ModelCall("one", "model", 1, 0, 0, 1, Decimal(2))])
    old.bus.board.watch(bob)
    asked = old.bus.handoff(ceo, "Which one?").id
    builder = Seat.on(bus, f"renamed-{bob}")
    bus.seats[builder] = bus.seats.pop(bob) | {"renamed_from": bob}
    bus.hang_up()

    session = builder.booted()
    await_exit(old.process)
    with wakebus.Bus.connect(bus.url, as_seat=ceo) as person:
        person.reply(asked, "This one")
    same(bus.operator.board.set(bob, "new").watchers, 1)
    mail = {it.kind: it for it in session.bus.inbox()}
    same((mail["request"].id, mail["answer"].reply_to), (request, asked))
    same(bus.column("SELECT name FROM wakebus.seat WHERE conversation = %s", bob), [builder])
    same([it.usd for it in bus.operator.spending.by_seat() if it.seat == builder], [2])
    session.bus.reply(request, "done")
    session.exit()


@step(on=RELOADED)
def a_schedule_sends_each_run_once_and_skips_while_one_is_open(
    bus: Bus, bob: Seat, ann: Seat
) -> None:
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
