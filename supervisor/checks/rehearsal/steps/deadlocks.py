"""Seats that wait on each other."""

from functools import partial

from wakebus import Refused, TimedOut
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Background,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    lacks,
    raises,
    same,
    step,
)


@step()
def a_blocking_wait_that_would_close_a_cycle_is_refused(
    bus: Bus, ann: Seat, bob: Seat, cy: Seat
) -> None:
    sessions = {seat: seat.live() for seat in (ann, bob, cy)}
    with sessions[ann].connect() as a, sessions[bob].connect() as b, sessions[cy].connect() as c:
        with raises(Refused, f"{ann} -> {ann}"):
            a.ask(ann, "closing", timeout=1)
        waits = [Background(partial(a.ask, bob, "help"))]
        becomes(ann.state, "blocked")
        with raises(Refused, f"{bob} -> {ann} -> {bob}"):
            b.ask(ann, "closing", timeout=1)
        waits.append(Background(partial(b.ask, cy, "help")))
        becomes(bob.state, "blocked")
        with raises(Refused, f"{cy} -> {ann} -> {bob} -> {cy}"):
            c.ask(ann, "closing", timeout=1)
        lacks(ann.unread(), "request")

        for seat in (cy, bob):
            [request] = [it for it in sessions[seat].bus.inbox() if it.state == "open"]
            sessions[seat].bus.reply(request.id, "helped")
            same(waits.pop().result().body, "helped")
        for asker, seat, other in ((a, ann, bob), (b, bob, ann)):  # A wait that has ended is none.
            with raises(TimedOut):
                asker.ask(other, "help", timeout=0.01)
            becomes(seat.state, "running")
    bus.settle()
    same(ann.alerts() + cy.alerts(), [])


@step(each=["requests", "promises"])
def sleeping_seats_are_told_once(bus: Bus, ann: Seat, bob: Seat, case: str) -> None:
    sessions = {seat: seat.live() for seat in (ann, bob)}
    for seat, other in ((ann, bob), (bob, ann)):
        if case == "requests":
            sessions[seat].bus.handoff(other, "you first")
        else:
            sessions[seat].bus.board.promise(seat)
            sessions[seat].bus.board.watch(other)
    for session in sessions.values():
        session.read()
    sessions[ann].exit()
    bus.settle()
    same(ann.alerts(), [])  # bob can still act
    sessions[bob].exit()

    for seat in (ann, bob):
        session = seat.booted()
        told = session.bus.inbox()[-1]
        same(told.kind, "alert")
        has(told.body, "Deadlock")
        session.exit()
    same((ann.final_wakes(), len(ann.alerts())), (["boot", "boot"], 1))
    has(ann.alerts()[0], f"{ann} -> {bob}", f"{bob} -> {ann}")
    has(ann.teammate().reason, "deadlock", bob)


@step(each=["a person", "a timer", "an approval"], ceo=HUMAN)
def there_is_none_while_a_seat_also_waits_for(
    bus: Bus, ann: Seat, bob: Seat, ceo: Seat, case: str
) -> None:
    anns, bobs = ann.live(), bob.live()
    asked = bobs.bus.handoff(ann, "you first").id
    anns.bus.handoff(bob, "you first")
    anns.read()
    bobs.read()
    if case == "a person":
        anns.bus.handoff(ceo, "Which one?")
    elif case == "a timer":
        anns.bus.reply(asked, "later", wake_in=3600)
    else:
        anns.may_run("make")
    anns.exit()
    bobs.exit()
    same((bob.final_wakes(), ann.wakes(), ann.alerts()), (["boot"], ["boot"], []))


@step()
def a_blocked_seat_is_freed_from_one_with_a_sleeper(bus: Bus, ann: Seat, bob: Seat) -> None:
    with ann.live().connect() as blocking:
        waiting = Background(partial(blocking.ask, bob, "help"))
        (session := bob.booted()).read()
        session.bus.handoff(ann, "you first")
        session.exit()
        with raises(Refused, "Deadlock"):
            waiting.result()


@step()
def idle_seats_are_told_unless_one_is_paused(bus: Bus, ann: Seat, bob: Seat) -> None:
    anns, bobs = ann.live(), bob.live()
    anns.bus.handoff(bob, "you first")
    bobs.bus.handoff(ann, "you first")
    bus.operator.control.pause(ann)
    for session in (anns, bobs):
        session.read()
        session.bus.session.end_turn()
    bus.settle()
    same(ann.alerts(), [])
    bus.operator.control.resume(ann)
    has(eventually(ann.alerts, "an alert about the deadlock")[0], "Deadlock")
