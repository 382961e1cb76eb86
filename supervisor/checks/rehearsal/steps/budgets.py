"""Metering, and the budgets of the bus, a seat and a task."""

import os
from datetime import UTC, datetime
from decimal import Decimal

from wakebus.client.spending import ModelCall
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED
from wakebus.supervisor.checks.rehearsal.trial import (
    Bus,
    Puppet,
    Seat,
    has,
    refused,
    same,
    step,
    within,
)


def _spend(session: Puppet, usd: str = "0", tokens: int = 0) -> str | None:
    """Records a model call, and returns why the turn must end."""
    call = ModelCall(os.urandom(8).hex(), "model", tokens, tokens, tokens, tokens, Decimal(usd))
    return session.bus.session.record_calls([call]).halt


def _cost(bus: Bus, request: int) -> Decimal:
    return bus.operator.spending.of_request(request).usd


@step()
def a_call_is_charged_once_to_the_tasks_in_hand(bus: Bus, lead: Seat, worker: Seat) -> None:
    with bus.operator.transaction():
        first, second = lead.send(), lead.send()
    leading = lead.booted()
    leading.read()
    for _ in range(2):
        leading.bus.session.record_calls([ModelCall("one", "model", 2, 20, 200, 2000, Decimal(2))])
    same(bus.operator.spending.of_request(first), (111, 1000, 1))
    part = leading.bus.handoff(worker, "a part", cause=second).id
    _spend(worker.booted(), "4")
    same([_cost(bus, it) for it in (first, second, part)], [1, 5, 4])
    same([it.usd for it in bus.operator.spending.by_seat() if it.seat == lead], [2])
    leading.bus.session.end_turn()
    third = lead.send()
    leading.bus.reply(third, "done")
    _spend(leading, "0.5")  # in a new turn, after its answer
    same([_cost(bus, it) for it in (first, third)], [1, Decimal("0.5")])
    [default] = [it for it in bus.operator.spending.budgets() if not (it.seat or it.request)]
    same((default.limit, default.window), (100, 86400))


@step(each=["an addition", "time"], bob={"budget": ["1usd/1h", "99usd/24h"]})
def a_seat_s_budget_defers_its_work_until_there_is_room(
    bus: Bus, ann: Seat, bob: Seat, case: str
) -> None:
    request, session = bob.at_work()
    same((_spend(session, "0.79"), bob.alerts()), (None, []))
    same((_spend(session, "0.01"), _spend(session, "0.19"), len(bob.alerts())), (None, None, 1))
    has(_spend(session, "0.01"), "budget")
    session.await_end()
    later = bob.send()
    has(bus.reply(later, "ack"), "budget")
    same(_spend(ann.live(), "0.01"), None)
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
    same(_spend(session, "0.5"), None)
    refused(bus.operator.spending.add, "1000tokens", seat=bob)
    bus.sql("UPDATE wakebus.budget_addition SET at = at - interval '61 min' WHERE seat = %s", bob)
    same(min(it.limit for it in bus.operator.spending.budgets() if it.seat == bob), 1)


@step(bob={"budget": "400tokens/1h"})
def a_budget_in_tokens_counts_every_kind(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    same(_spend(session, tokens=99), None)
    has(_spend(session, tokens=1), "budget")
    session.await_end()
    same((bob.final_wakes(), bus.state(request)), (["boot"], "open"))


@step()
def a_task_s_budget_covers_what_it_leads_to_and_holds_up_no_other(
    bus: Bus, lead: Seat, worker: Seat
) -> None:
    finished, leading = lead.at_work()
    leading.bus.reply(finished, "done")
    root = lead.send(budget="1usd")
    leading.read()
    part = leading.bus.handoff(worker, "a part", budget="99usd", cause=finished).id
    same(_spend(leading, "0.5"), None)
    refused(leading.bus.spending.add, "1usd", request=root)
    leading.exit()
    working = worker.booted()
    working.read()
    has(_spend(working, "1"), str(root))  # shared with the request that it named
    working.await_end()
    same((worker.final_wakes(), bus.state(part)), (["boot"], "open"))

    has(bus.alerts(f"--request {root}")[-1], "cw budget add")
    other = worker.send()
    working = worker.booted()
    same([it.id for it in working.bus.inbox()], [other])
    same(_spend(working, "0.5"), None)
    working.bus.reply(other, "done")
    working.exit()
    bus.operator.spending.add("1usd", request=root)
    same([it.id for it in worker.booted().bus.inbox()], [part])


@step(on=CROWDED)
def the_bus_s_budget_counts_every_seat(bus: Bus, ann: Seat, bob: Seat, unmetered: Seat) -> None:
    session = ann.live()
    same(_spend(session, "6"), None)
    session.exit()
    request, session = bob.at_work()
    has(_spend(session, "4"), "budget")
    session.await_end()
    has(bus.reply(ann.send(), "ack"), "budget")
    unmetered.live().exit()
    same((ann.final_wakes(), bob.wakes(), bus.state(request)), (["boot"], ["boot"], "open"))
    bus.operator.control.pause(ann)
    bus.operator.spending.add("10usd")
    same([it.id for it in bob.booted().bus.inbox() if it.again], [request])


@step(bob={"budget": "1usd/1h"})
def work_goes_on_only_when_a_tenth_of_the_budget_is_free(bus: Bus, bob: Seat) -> None:
    _, session = bob.at_work(remind_after=86400)
    for usd in ("0.04", "0.07", "0.89"):
        bob.pass_time(10)
        _spend(session, usd)
    [until] = [it.until for it in bus.operator.spending.budgets() if it.seat == bob and it.until]
    within((until - datetime.now(UTC)).total_seconds() / 60, 42, 50)


@step()
def a_task_warns_at_80_percent_and_giving_it_up_frees_shared_work(
    bus: Bus, lead: Seat, worker: Seat
) -> None:
    with bus.operator.transaction():
        limited, other = lead.send(budget="1usd"), lead.send()
    (leading := lead.booted()).read()
    same((_spend(leading, "1.58"), bus.alerts(f"for request {limited} ")), (None, []))
    same((_spend(leading, "0.02"), len(bus.alerts(f"for request {limited} "))), (None, 1))
    bus.operator.control.pause(worker)
    shared = leading.bus.handoff(worker, "for both").id
    has(_spend(leading, "0.4"), "budget")
    bus.operator.control.resume(worker)
    same((worker.final_wakes(), bus.state(other)), ([], "open"))
    same(bus.operator.cancel(limited), [limited])
    same([it.id for it in worker.booted().bus.inbox()], [shared])


@step()
def a_write_that_a_request_led_to_is_charged_to_it(bus: Bus, lead: Seat, worker: Seat) -> None:
    root, leading = lead.at_work()
    leading.bus.board.watch(lead)
    leading.bus.handoff(worker, "write it")
    leading.bus.session.end_turn()
    (working := worker.booted()).read()
    working.bus.board.set(lead, "here it is")
    leading.bus.board.get(lead)
    _spend(leading, "0.25")
    leading.bus.session.end_turn()
    bus.operator.board.set(lead, "by someone else")
    leading.bus.board.get(lead)
    _spend(leading, "0.5")
    same(_cost(bus, root), Decimal("0.25"))
