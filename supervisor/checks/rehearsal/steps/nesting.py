"""The nesting cap."""

from collections.abc import Callable

from wakebus.client.history import search
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    has,
    lacks,
    refused,
    same,
    step,
)


@step(ceo=HUMAN)
def the_cap_holds_a_request_until_it_is_released(bus: Bus, ann: Seat, bob: Seat, ceo: Seat) -> None:
    sessions = {ann: ann.at_work()[1], bob: bob.live()}
    for sender, to in ((ann, bob), (bob, ann)):
        sent = sessions[sender].bus.handoff(to, "pass it on").id
        has([it.id for it in sessions[to].bus.inbox()], sent)
    held, also_held = (sessions[ann].bus.handoff(bob, "too deep").id for _ in range(2))
    to_a_person = sessions[ann].bus.handoff(ceo, "help").id
    has(bus.reply(held, "ack"), "held")
    bus.reply(also_held, "ack")
    same([bus.state(it) for it in (held, also_held, to_a_person)], ["held", "held", "open"])
    lacks(sessions[bob].read(), "request")
    refused(sessions[bob].bus.show, held)
    for seat, found in ((ann, [(held, "held"), (also_held, "held")]), (bob, [])):
        same([(it.id, it.state) for it in search(sessions[seat].bus.caller, state="held")], found)
    same(bus.needs(bob), ["held", "held"])
    [alert] = ann.alerts()
    has(alert, f"cw show {held}")

    refused(sessions[ann].bus.control.release, held)
    same(bus.operator.control.release(held), [held])
    same([it.id for it in sessions[bob].bus.inbox()], [held])
    same(bus.state(sessions[bob].bus.handoff(ann, "level two").id), "open")
    bus.settle()
    same(len(bus.replies(held, "ack")), 1)

    ann.send("a person's mail starts afresh")
    sessions[ann].read()
    same(bus.state(sessions[ann].bus.handoff(bob, "level two").id), "open")


@step()
def a_lead_may_hand_out_any_number_of_tasks_in_turn(bus: Bus, lead: Seat, worker: Seat) -> None:
    leading, working = lead.at_work()[1], worker.live()
    for number in range(8):
        task = leading.bus.handoff(worker, f"task {number}").id
        same(working.bus.reply(task, "done").kind, "answer")
        leading.read()
    same(lead.alerts(), [])


@step()
def a_held_request_wakes_nobody_until_it_is_released(bus: Bus, ann: Seat, bob: Seat) -> None:
    bus.sql("UPDATE wakebus.seat SET depth = 3 WHERE name = %s", ann)
    sender = bus.acting_as(ann)
    first, second, cancelled = (sender.handoff(bob, "too deep").id for _ in range(3))
    sender.cancel(cancelled)
    bob.pass_time(60)
    same((bob.wakes(), bus.replies(first, "reminder")), ([], []))
    with bus.undone():
        has(released := bus.operator.control.release(), first, second)
        lacks(released, cancelled)
    bus.operator.control.release(first)
    same([it.id for it in bob.booted().bus.inbox()], [first])
    bob.pass_time(6)
    bus.reply(first, "reminder")
    refused(bus.operator.control.release, first)


@step(bob={"watch": ["SEAT"]}, ceo=HUMAN)
def only_a_person_s_mail_starts_afresh(bus: Bus, ann: Seat, bob: Seat, ceo: Seat) -> None:
    def level_after(act: Callable[[int], object]) -> list[int]:
        leading.bus.handoff(bob, "a part")
        session.read()
        act(session.bus.handoff(ceo, "Which one?").id)
        session.read()
        probe = session.bus.handoff(ceo, "And then?").id
        return bus.column("SELECT depth FROM wakebus.agent_org_handoff WHERE id = %s", probe)

    leading, session, person = ann.at_work()[1], bob.live(), bus.acting_as(ceo)
    same(level_after(lambda asked: person.reply(asked, "This one")), [1])
    same(level_after(lambda _: person.handoff(bob, "news", kind="report")), [1])
    same(level_after(lambda _: person.board.set(bob, "new")), [1])
    same(level_after(lambda _: leading.bus.board.set(bob, "new")), [3])
    same(level_after(lambda _: leading.bus.handoff(bob, "news", kind="report")), [3])
    same(level_after(bus.operator.cancel), [3])
