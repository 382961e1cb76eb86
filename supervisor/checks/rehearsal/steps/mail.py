"""A request's life: sending, reading, waiting, cancelling and deadlines."""

import json
from functools import partial

import psycopg

import wakebus
from wakebus import Refused, RequestFailed, TimedOut
from wakebus.client.rendering import render_inbox
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    Background,
    Bus,
    Seat,
    becomes,
    has,
    raises,
    refused,
    same,
    step,
)


@step()
def reading_is_the_receipt_and_peeking_is_not(bus: Bus, bob: Seat) -> None:
    with bus.operator.transaction():
        first, second, third, fourth = (bob.send(f"task {number}") for number in range(4))
    session = bob.booted().bus
    same([it.id for it in session.inbox(peek=True)], [first, second, third, fourth])
    same([it.id for it in session.inbox(limit=1)], [first])
    session.show(second)
    session.reply(third, "halfway", progress=True)
    same((session.has_unread(), [it.id for it in session.inbox()]), (True, [fourth]))
    same((session.has_unread(), session.inbox(), bus.state(third)), (False, [], "open"))
    same(bob.final_wakes(), ["boot"])


@step(ceo=HUMAN)
def a_key_makes_a_send_safe_to_repeat(bus: Bus, ceo: Seat) -> None:
    first, again = (bus.operator.handoff(ceo, "once", key=ceo) for _ in range(2))
    same((again.id, first.repeated, again.repeated), (first.id, False, True))
    refused(ceo.send, "another text", key=ceo)
    same(ceo.unread(), ["request"])
    with wakebus.Bus.connect(bus.url, as_seat=ceo) as other_sender:
        same(other_sender.handoff(ceo, "once", key=ceo).repeated, False)
        other_sender.reply(first.id, "done")
    same(ceo.send("once", key=ceo), first.id)


@step()
def mail_that_is_refused_or_rolled_back_is_not_sent(bus: Bus, bob: Seat) -> None:
    with raises(Refused, bob):
        bus.operator.handoff(f"{bob}x", "to nobody")
    refused(bob.send, "x" * (2**20 + 1))
    with raises(psycopg.Error):
        bus.sql("SELECT wakebus.send(NULL, %s, repeat('x', 1048577))", bob)
    refused(bob.send, kind="report", deadline=60)
    with raises(ZeroDivisionError), bus.operator.transaction():
        bob.send()
        raise ZeroDivisionError
    same((bob.final_wakes(), bob.unread()), ([], []))


@step(lead=NUDGED)
def a_blocking_wait_takes_the_answer_in_place_of_a_wake(bus: Bus, lead: Seat, worker: Seat) -> None:
    with lead.live().connect() as asker:
        waiting = Background(partial(asker.ask, worker, "help"))
        becomes(lead.state, "blocked")
        session = worker.booted()
        [request] = session.bus.inbox()
        session.bus.reply(request.id, "helped")
        same(waiting.result().body, "helped")
        same(lead.unread(), ["ack"])
        sent = asker.handoff(worker, "more").id
        with raises(TimedOut):
            asker.wait(sent, timeout=0.01)
        same(bus.state(sent), "open")
        becomes(lead.state, "running")


@step(lead=NUDGED)
def an_answer_that_a_waiter_does_not_collect_wakes_the_seat(
    bus: Bus, lead: Seat, worker: Seat
) -> None:
    with lead.live().connect() as frozen:
        sent = frozen.handoff(worker, "help").id
        frozen.caller.call("begin_wait", sent)
        worker.booted().bus.reply(sent, "helped")
        has(lead.nudged().wake, "answer")


@step(lead=NUDGED, worker=NUDGED)
def cancelling_also_cancels_what_a_request_led_to(bus: Bus, lead: Seat, worker: Seat) -> None:
    root, leading = lead.at_work()
    part = leading.bus.handoff(worker, "a part").id
    working = worker.booted()
    working.read()
    refused(working.bus.cancel, part)
    same(bus.operator.cancel(root), [root, part])
    same((bus.state(root), bus.state(part)), ("cancelled", "cancelled"))
    lead.nudged()
    worker.nudged()
    same([(it.kind, it.reply_to) for it in working.bus.inbox()], [("report", part)])
    same(working.bus.reply(part, "too late").kind, "report")
    with raises(RequestFailed):
        bus.operator.wait(root, timeout=20)


@step(helper=HUMAN)
def a_request_with_two_causes_lasts_until_both_have_ended(
    bus: Bus, lead: Seat, helper: Seat
) -> None:
    with bus.operator.transaction():
        first, second = lead.send(), lead.send()
    session = lead.booted()
    session.read()
    for_both = session.bus.handoff(helper, "for both").id
    for_first = session.bus.handoff(helper, "for the first", cause=first).id
    same(bus.operator.cancel(first), [first, for_first])
    same(bus.operator.cancel(second), [second, for_both])


@step()
def a_request_that_is_cancelled_unread_wakes_nobody(bus: Bus, bob: Seat) -> None:
    bus.operator.control.pause(bob)
    bus.operator.cancel(bob.send())
    bus.operator.control.resume(bob)
    same((bob.final_wakes(), bob.unread()), ([], []))


@step()
def a_deadline_fails_the_request_and_tells_the_session_to_stop(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    in_time = bob.send(deadline=3600)
    # Read before it commits, so that the deadline cannot come first on a slow machine.
    with bus.operator.transaction():
        sent = bob.send(deadline=0.3)
        bus.sql("SELECT wakebus.inbox(%s)", session.env["CW_TOKEN"])
    has(bus.reply(sent, "failure"), "deadline")
    with raises(RequestFailed, "deadline"):
        bus.operator.wait(sent, timeout=20)
    [notice] = session.bus.inbox()
    same((notice.kind, notice.reply_to, bus.state(in_time)), ("report", sent, "open"))
    has(notice.body, "Stop working")
    session.bus.reply(sent, "late, but done")
    same(bus.operator.wait(sent, timeout=20).body, "late, but done")


@step()
def the_command_line_asks_and_gets_the_answer(bus: Bus, bob: Seat) -> None:
    asking = bus.start_cw("handoff", bob, "Run the tests", "--wait")
    session = bob.booted()
    [request] = json.loads(bus.cw("inbox", "--json", env=session.env))
    same((request["body"], request["state"]), ("Run the tests", "open"))
    session.bus.reply(request["id"], "All pass")
    same(bus.output_of(asking), "All pass\n")


@step(ceo=HUMAN)
def an_asker_is_woken_when_somebody_else_cancels(bus: Bus, bob: Seat, ceo: Seat) -> None:
    session = bob.live()
    own, other = (session.bus.handoff(ceo, "Which one?").id for _ in range(2))
    same(session.bus.cancel(own), [own])
    session.exit()
    same(bob.final_wakes(), ["boot"])
    bus.operator.cancel(other)
    same([it.reply_to for it in bob.booted().bus.inbox() if it.kind == "failure"], [other])


@step()
def a_full_page_has_room_for_what_needs_action(bus: Bus, ann: Seat, bob: Seat) -> None:
    sender = ann.live().bus
    sender.handoff(bob, "news", kind="report")
    request = bob.send()
    session = bob.booted()
    same(sender.caller.value("take_mail", [request]), [])
    same([it.id for it in session.bus.inbox(limit=1)], [request])
    same(session.read(), ["report"])


@step(ceo=HUMAN)
def what_an_answer_leads_to_belongs_to_the_same_task(bus: Bus, lead: Seat, ceo: Seat) -> None:
    root, session = lead.at_work()
    first = session.bus.handoff(ceo, "Which one?").id
    session.exit()
    with wakebus.Bus.connect(bus.url, as_seat=ceo) as person:
        person.reply(first, "This one")
        (session := lead.booted()).read()
        second, third = (session.bus.handoff(ceo, "And then?").id for _ in range(2))
        session.exit()
        same((lead.final_wakes(), bus.replies(root, "reminder")), (["boot", "boot"], []))
        bus.operator.control.pause(lead)
        person.reply(second, "That one")
    same(bus.operator.cancel(root), [root, third])
    bus.operator.control.resume(lead)
    same(lead.final_wakes(), ["boot", "boot"])  # The answer is no longer worth a turn.


@step(ceo=HUMAN, cto=HUMAN)
def cancelling_reaches_past_an_answered_request_and_leaves_that(
    bus: Bus, lead: Seat, worker: Seat, ceo: Seat, cto: Seat
) -> None:
    root, leading = lead.at_work()
    part = leading.bus.handoff(worker, "a part").id
    (working := worker.booted()).read()
    question = working.bus.handoff(ceo, "Which one?").id
    working.bus.reply(part, "I have asked")
    refused(working.bus.reply, part, "later", wake_in=60)
    refused(working.bus.reply, part, " \n")
    unrelated = bus.acting_as(cto).handoff(ceo, "Lunch?").id
    same(bus.operator.cancel(root), [root, question])
    same((bus.state(part), bus.state(unrelated)), ("answered", "open"))
    refused(bus.operator.cancel, part)


@step(ceo=HUMAN, cto=HUMAN)
def an_inbox_is_printed_with_what_needs_action_first(bus: Bus, ceo: Seat, cto: Seat) -> None:
    reader, writer = bus.acting_as(ceo), bus.acting_as(cto)
    writer.handoff(ceo, "first news", kind="report")
    bus.reply(asked := reader.handoff(cto, "Which one?").id, "ack")
    writer.reply(asked, "then an answer")
    writer.handoff(ceo, "last a request")
    same(len(reader.inbox(max_bytes=15, peek=True)), 1)
    bodies = [line[4:] for line in render_inbox(reader.inbox()).splitlines() if "  | " in line]
    same(bodies[:3], ["last a request", "then an answer", "first news"])
