"""The budgets of the bus and of a seat."""

from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

from wakebus.client.session import TURNS_CHANNEL
from wakebus.db.doorbell import Doorbell
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED
from wakebus.supervisor.checks.rehearsal.trial import (
    NUDGED,
    Bus,
    Seat,
    eventually,
    has,
    refused,
    same,
    spend,
    step,
    within,
)


@step(each=["an addition", "time"], bob={"budget": ["1usd/1h", "99usd/24h"]})
def a_seat_s_budget_defers_its_work_until_there_is_room(
    bus: Bus, ann: Seat, bob: Seat, case: str
) -> None:
    request, session = bob.at_work()
    same((spend(session.bus, "0.79"), bob.alerts()), (None, []))
    same(
        (spend(session.bus, "0.01"), spend(session.bus, "0.19"), len(bob.alerts())), (None, None, 1)
    )
    has(spend(session.bus, "0.01"), "budget")
    session.await_end()
    later = bob.send()
    has(bus.reply(later, "ack"), "budget")
    same(spend(ann.live().bus, "0.01"), None)
    same((bob.final_wakes(), bob.state(), bus.state(request)), (["boot"], "deferred", "open"))
    same((len(bob.alerts()), len(bus.replies(request, "report"))), (2, 1))

    if case == "an addition":
        bus.operator.spending.add("1usd", seat=bob)
    else:
        bob.pass_time(55)
        same(bob.wakes(), ["boot"])
        bob.pass_time(6)
    session = bob.booted()
    same([(it.id, it.again) for it in session.bus.inbox()], [(request, True), (later, False)])
    same(spend(session.bus, "0.5"), None)
    refused(bus.operator.spending.add, "1000tokens", seat=bob)
    bus.sql("UPDATE wakebus.budget_addition SET at = at - interval '61 min' WHERE seat = %s", bob)
    same(min(it.limit for it in bus.operator.spending.budgets() if it.seat == bob), 1)


@step(bob={"budget": "400tokens/1h"})
def a_budget_in_tokens_counts_every_kind(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    same(spend(session.bus, tokens=99), None)
    has(spend(session.bus, tokens=1), "budget")
    session.await_end()
    same((bob.final_wakes(), bus.state(request)), (["boot"], "open"))


@step(on=CROWDED)
def the_bus_s_budget_counts_every_seat(bus: Bus, ann: Seat, bob: Seat, unmetered: Seat) -> None:
    session = ann.live()
    same(spend(session.bus, "6"), None)
    session.exit()
    request, session = bob.at_work()
    has(spend(session.bus, "4"), "budget")
    session.await_end()
    has(bus.reply(ann.send(), "ack"), "budget")
    unmetered.live().exit()
    same((ann.final_wakes(), bob.wakes(), bus.state(request)), (["boot"], ["boot"], "open"))
    has([(it.seat, it.limit) for it in bus.operator.spending.budgets()], (None, 10**6))
    bus.operator.control.pause(ann)
    bus.operator.spending.add("10usd")
    same([it.id for it in bob.booted().bus.inbox() if it.again], [request])


@step(bob={"budget": "1usd/1h"})
def work_goes_on_only_when_a_tenth_of_the_budget_is_free(bus: Bus, bob: Seat) -> None:
    _, session = bob.at_work(remind_after=86400)
    for usd in ("0.04", "0.07", "0.89"):
        bob.pass_time(10)
        spend(session.bus, usd)
    [until] = [it.until for it in bus.operator.spending.budgets() if it.seat == bob and it.until]
    within((until - datetime.now(UTC)).total_seconds() / 60, 42, 50)


@step(bob={"budget": ["9usd/1h", "2usd/24h", "9usd/48h"]}, ann={"budget": "1usd/1h"})
def each_window_holds_and_an_addition_is_for_one_budget(bus: Bus, ann: Seat, bob: Seat) -> None:
    _, session = bob.at_work(remind_after=86400)
    spend(session.bus, "1")
    bob.pass_time(120)
    has(spend(session.bus, "3"), "$2.00/24h")
    session.await_end()
    bus.operator.spending.add("5usd", seat=ann)
    bus.operator.spending.add("1usd", seat=bob)
    same(bob.final_wakes(), ["boot"])
    bus.operator.spending.add("2usd", seat=bob)
    bob.booted()
    limits = [(it.seat, it.limit) for it in bus.operator.spending.budgets() if not it.request]
    has(limits, (None, 100), (ann, 6), (bob, 5))


@step(bob={"budget": "1usd/1h"})
def the_operator_is_told_once_in_each_window(bus: Bus, bob: Seat) -> None:
    with bus.connected(bob) as person:
        for told in (2, 4):
            same([spend(person, usd) for usd in ("0.8", "0.1", "0.1", "0.1")], [None] * 4)
            same(len(bob.alerts()), told)
            bob.pass_time(61)
        spend(person, "1")
        bus.operator.spending.add("1usd", seat=bob)  # The new limit is told of afresh.
        same([spend(person, usd) or len(bob.alerts()) for usd in ("0.5", "0.1", "0.4")], [5, 6, 7])


@step(bob={"budget": "1usd/1h", **NUDGED})
def a_person_s_session_is_not_interrupted_and_not_woken(bus: Bus, bob: Seat) -> None:
    with bus.connected(bob) as person:
        same(spend(person, "2"), None)
        has(bus.reply(bob.send(), "ack"), "budget")
        same((person.session.end_turn(), bob.final_wakes()), (None, []))
        bus.operator.spending.add("2usd", seat=bob)
        bob.nudged()


@step()
def a_command_records_its_calls_even_as_it_is_stopped(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    counts = "--input", 1, "--output", 10, "--cache-read", 100, "--cache-write", 1000
    bus.cw("usage", "priced-model", *counts, env=session.env)
    same(bus.cost(request), Decimal("0.004321"))
    refused(spend, session.bus, "-1")
    bus.operator.control.stop(bob)
    has(spend(session.bus, "1", tokens=1), "stopped")
    [total] = [
        it for it in bus.operator.spending.by_seat() if (it.seat, it.model) == (bob, "model")
    ]
    same((total.input_tokens, total.output_tokens, total.usd), (3, 1, 1))
    spend(session.bus, tokens=2)
    has([it[:6] for it in bus.operator.spending.by_seat()], (bob, "model", 2, 9, 3, 1))


@step(on=CROWDED, bob={"budget": "8tokens/1h"})
def running_turns_are_rung_for_a_cancel_and_for_each_budget(bus: Bus, bob: Seat) -> None:
    """On the shared bus, other steps' rings would make up for one that is missing."""
    cancelled, session = bob.at_work()
    bus.sql("UPDATE wakebus.seat SET engine = 'claude' WHERE name = %s", bob)
    with closing(Doorbell(bus.url, TURNS_CHANNEL)) as bell:
        bus.operator.cancel(cancelled)
        eventually(bell.take, "a ring for the cancel")
        bob.send(budget="4tokens")
        session.read()
        for whose in ("task", "seat"):
            spend(session.bus, tokens=1)
            eventually(bell.take, f"a ring for the {whose}'s budget")
