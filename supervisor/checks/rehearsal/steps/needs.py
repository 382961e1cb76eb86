"""What a person reads: the list of what needs them, the status and the report."""

import json
from datetime import timedelta
from decimal import Decimal
from functools import partial

from wakebus.client.needs import dismiss, read_needs
from wakebus.client.tasks import Task, list_tasks, spend_by_seat, task_tree
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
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

    [failure] = [it for it in read_needs(bus.operator, [], None)[0] if it.seat == ann]
    same((failure.session, "status 3" in failure.text), (crashing.session, True))
    refused(dismiss, bus.operator, question)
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
    bus.reply(ceo.send(deadline=0.01), "failure")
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
    with bus.undone():
        same(bus.needs(ceo), ["failure", "question"])
        dismiss(bus.operator)
        same(bus.needs(ceo), ["question"])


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
    same((dismiss(bus.operator, seat=bob), bus.needs(bob)), (1, []))


@step()
def a_crash_goes_with_the_next_session_and_parked_with_a_pause(bus: Bus, bob: Seat) -> None:
    bob.live().exit(3)
    same(bus.needs(bob), ["crash"])
    bob.live().exit()
    same(bus.needs(bob), [])
    bus.sql("UPDATE wakebus.seat SET tries = 3, trouble = 'it broke' WHERE name = %s", bob)
    same(bus.needs(bob), ["parked"])
    bus.operator.control.pause(bob)
    same(bus.needs(bob), [])


@step(ceo=HUMAN)
def the_report_has_the_period_s_tasks_the_failed_then_the_open_then_the_dearest(
    bus: Bus, lead: Seat, ceo: Seat
) -> None:
    def tasks(period: timedelta) -> list[Task]:
        return [
            it for it in list_tasks(bus.operator, period, None)[0] if it.recipient in (lead, ceo)
        ]

    bus.operator.control.pause(lead)
    script, day = bus.acting_as(lead), timedelta(1)
    failed, still_open, dear, cheap = lead.send(deadline=0.01), *(lead.send() for _ in range(3))
    ceo.send("a question is no task")
    parts = [script.handoff(to, "a part", cause=still_open, deadline=0.01).id for to in (ceo, lead)]
    for request in (failed, *parts):
        bus.reply(request, "failure")
    script.reply(still_open, "begun", progress=True)
    script.reply(still_open, "halfway", progress=True)
    for request, usd in ((dear, "0.02"), (cheap, "0.01")):
        script.show(request)
        spend(script, usd, tokens=1)
        script.reply(request, "done")
    script.reply(dear, "an afterthought", progress=True)

    found = tasks(day)
    same([it.id for it in found], [failed, still_open, dear, cheap])
    has(found[0].result, "deadline")
    same([it.result for it in found[1:]], ["halfway", "done", "done"])
    same((found[1].seats, found[1].failed_requests), ([lead, ceo], parts))
    same([it.id for it in tasks(timedelta(0))], [still_open])
    has(spend_by_seat(bus.operator, day), (lead, 6, 2, Decimal("0.03")))
    lacks([it.seat for it in spend_by_seat(bus.operator, timedelta(0))], lead)
    refused(list_tasks, script, day, None)


@step(ceo=HUMAN)
def show_and_status_follow_the_work_and_hide_other_seats_text(
    bus: Bus, lead: Seat, worker: Seat, ceo: Seat
) -> None:
    def reason(seat: Seat) -> str:
        return str(bus.column("SELECT reason FROM wakebus.list_seats(NULL) WHERE name = %s", seat))

    lead.live().exit()
    root, leading = lead.at_work()
    part = leading.bus.handoff(worker, "a part").id
    leading.bus.reply(root, "halfway", progress=True)
    leading.bus.session.end_turn()
    (working := worker.booted()).read()
    question = working.bus.handoff(ceo, "not for the lead").id
    spend(working.bus, "0.25")
    bus.reply(question, "ack")
    has(reason(lead), f"waits for {worker} (#{part})")
    has(reason(worker), f"works on #{part}")

    tree = task_tree(leading.bus, root)
    same([it.kind for it in tree.replies], ["ack", "progress"])
    same(
        [
            (it.level, it.request.id, it.request.state, it.request.text, it.usd)
            for it in tree.branches
        ],
        [(1, part, "read", "a part", 0.25), (2, question, "acked", None, 0)],
    )
    sessions = [it.id for it in (*tree.sessions, *tree.branches[0].sessions)]
    same(sessions, [leading.session, working.session])
    refused(task_tree, leading.bus, question)
    listed = {
        line["id"]: line["text"] for *_, line in leading.bus.caller.call("list_open_requests", None)
    }
    same((listed[part], listed[question]), ("a part", None))
    lacks(str(leading.bus.caller.call("list_needs", None)), "not for the lead")
