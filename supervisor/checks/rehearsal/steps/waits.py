"""Which requests a wait excuses, and seats that wait on each other."""

from functools import partial

from wakebus import Refused
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Background,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    raises,
    same,
    step,
)


@step(each=["before its exit", "after its exit"])
def a_lead_that_delegates_is_woken_by_the_answer(
    bus: Bus, lead: Seat, worker: Seat, case: str
) -> None:
    root, session = lead.at_work()
    task = session.bus.handoff(worker, "do it").id
    if case == "after its exit":
        session.exit()
        same((lead.final_wakes(), lead.state()), (["boot"], "waiting"))
    worker.booted().bus.reply(task, "did it")
    if case == "before its exit":
        session.exit()
    session = lead.booted()
    same(session.read(), ["ack", "answer"])
    session.bus.reply(root, "it is done")
    session.exit()
    bus.settle()
    same(bus.events(root), ["sent", "acked", "booted", "read", "answered"])


@step(each=["an answer", "a timer", "an approval", "a promised key"], ceo=HUMAN)
def a_wait_excuses_only_the_requests_that_it_serves(
    bus: Bus, bob: Seat, ceo: Seat, case: str
) -> None:
    old, session = bob.at_work()
    if case == "an answer":
        session.bus.handoff(ceo, "Which one?", kind="decision")
    elif case == "a timer":
        session.bus.reply(old, "later", wake_in=86400)
    elif case == "an approval":
        session.bus.session.ask_permission("Bash", {"command": "make"})
    else:
        ceo.send(produces=bob)
        session.bus.board.watch(bob)
    session.exit()
    bob.pass_time(60)
    same((bob.wakes(), bob.state()), (["boot"], "waiting"))

    new, session = bob.at_work()
    session.exit()
    same([(it.kind, it.reply_to) for it in bob.booted().bus.inbox()], [("reminder", new)])
    same((bus.state(old), bus.replies(old, "reminder")), ("open", []))


@step(each=["both", "one that it names"], ceo=HUMAN)
def a_question_serves_the_requests_read_in_that_turn(
    bus: Bus, lead: Seat, ceo: Seat, case: str
) -> None:
    first, session = lead.at_work()
    second = lead.send()
    session.read()
    session.bus.handoff(ceo, "Which one?", cause=None if case == "both" else first)
    session.exit()
    if case == "both":
        same(lead.final_wakes(), ["boot"])
    else:
        same([it.reply_to for it in lead.booted().bus.inbox() if it.kind == "reminder"], [second])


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
    bus.settle()
    same(ann.alerts() + cy.alerts(), [])


@step(each=["requests", "promises"])
def sleeping_seats_in_a_deadlock_are_told_once(bus: Bus, ann: Seat, bob: Seat, case: str) -> None:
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
