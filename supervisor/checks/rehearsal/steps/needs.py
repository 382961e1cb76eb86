"""What a person reads: the list of what needs them, the status and the report."""

import json
from functools import partial

from wakebus.client.needs import dismiss
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    becomes,
    has,
    refused,
    same,
    spend,
    step,
)


@step(ceo=HUMAN, bob={"budget": "1usd/1h"})
def each_item_stays_until_it_is_dealt_with(bus: Bus, ann: Seat, bob: Seat, ceo: Seat) -> None:
    failed, crashing = ann.at_work()
    crashing.exit(3)
    request, session = bob.at_work()
    question = session.bus.handoff(ceo, "Which one?", kind="decision").id
    session.may_run("make")
    refused(dismiss, session.bus, failed)
    spend(session.bus, "1")
    session.await_end()
    becomes(partial(bus.needs, ann, bob, ceo), ["approval", "budget", "failure", "question"])

    same(dismiss(bus.operator, failed), 1)
    same(bus.operator.cancel(request), [request, question])
    bus.operator.spending.add("1usd", seat=bob)
    same(bus.needs(ann, bob, ceo), [])


@step(on=CROWDED, ceo=HUMAN)
def status_show_and_report_say_what_happened(bus: Bus, bob: Seat, ceo: Seat) -> None:
    request, session = bob.at_work()
    spend(session.bus, "0.5")
    session.bus.handoff(ceo, "Per key or per user?", kind="decision")
    session.bus.reply(request, "done")
    session.exit()
    commands = [bus.start_cw(*it, "--json") for it in (["status"], ["report"], ["show", request])]
    status, report, shown = (json.loads(bus.output_of(it)) for it in commands)
    has(str(status["needs_you"]), "Per key or per user?")
    same(
        [(it["state"], it["usd"]) for it in status["seats"] if it["name"] == bob],
        [("waiting", 0.5)],
    )
    same(
        [(it["state"], it["usd"]) for it in report["tasks"] if it["id"] == request],
        [("answered", 0.5)],
    )
    same((shown["usage"]["usd"], len(shown["led_to"])), (0.5, 1))


@step(ann={"watch": ["SEAT"]})
def a_crash_and_failures_stay_until_they_are_dismissed(bus: Bus, ann: Seat, bob: Seat) -> None:
    bus.operator.board.set(ann, "new")
    (crashing := ann.booted()).read()
    bus.operator.control.pause(ann)
    crashing.exit(3)
    bus.operator.control.pause(bob)
    first, _ = (bob.send(deadline=0.01) for _ in range(2))
    becomes(partial(bus.needs, ann, bob), ["crash", "failure", "failure"])
    same((dismiss(bus.operator, first), dismiss(bus.operator, seat=ann)), (1, 1))
    same(bus.needs(ann, bob), ["failure"])
