"""Cancels and deadlines, and which requests a request has led to."""

from wakebus import RequestFailed
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    Bus,
    Seat,
    has,
    raises,
    refused,
    same,
    step,
    within,
)


@step(lead=NUDGED, worker=NUDGED)
def it_also_cancels_what_a_request_led_to(bus: Bus, lead: Seat, worker: Seat) -> None:
    root, leading = lead.at_work()
    part = leading.bus.handoff(worker, "a part").id
    working = worker.booted()
    working.read()
    refused(working.bus.cancel, part)
    same(bus.operator.cancel(root), [root, part])
    same((bus.state(root), bus.state(part)), ("cancelled", "cancelled"))
    same((bus.replies(part, "failure"), bus.events(part)[-1]), ([], "cancelled"))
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


@step(ceo=HUMAN)
def an_asker_is_woken_when_somebody_else_cancels(bus: Bus, bob: Seat, ceo: Seat) -> None:
    session = bob.live()
    own, other = (session.bus.handoff(ceo, "Which one?").id for _ in range(2))
    same(session.bus.cancel(own), [own])
    session.exit()
    same(bob.final_wakes(), ["boot"])
    bus.operator.cancel(other)
    same([it.reply_to for it in bob.booted().bus.inbox() if it.kind == "failure"], [other])


@step(ceo=HUMAN)
def what_an_answer_leads_to_belongs_to_the_same_task(bus: Bus, lead: Seat, ceo: Seat) -> None:
    root, session = lead.at_work()
    first = session.bus.handoff(ceo, "Which one?").id
    session.exit()
    (person := bus.acting_as(ceo)).reply(first, "This one")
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
def it_reaches_past_an_answered_request_and_leaves_that(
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


@step(ceo=HUMAN)
def a_timer_is_replaced_by_the_next_and_ends_with_its_request(bus: Bus, ceo: Seat) -> None:
    def minutes_left(request: int) -> list[float | None]:
        left = "round(date_part('epoch', wake_at - now()) / 60)"
        return bus.column(f"SELECT {left} FROM wakebus.agent_org_handoff WHERE id = %s", request)

    person = bus.acting_as(ceo)
    with bus.undone():
        for end in (bus.operator.cancel, lambda request: person.reply(request, "done")):
            request = ceo.send()
            for days in (1, 2):
                person.reply(request, "later", wake_in=days * 86400)
            person.reply(request, "halfway", progress=True)
            within(minutes_left(request)[0] or 0, 2800, 2890)
            end(request)
            same(minutes_left(request), [None])


@step(ceo=HUMAN)
def an_answer_that_other_work_needs_still_wakes(bus: Bus, lead: Seat, ceo: Seat) -> None:
    with bus.operator.transaction():
        first, _ = lead.send(), lead.send()
    (session := lead.booted()).read()
    bus.acting_as(ceo).reply(session.bus.handoff(ceo, "for both").id, "This one")
    bus.operator.cancel(first)
    has(session.bus.session.end_turn(), "answer")


@step(bob=NUDGED)
def new_mail_does_not_join_the_wake_of_a_cancelled_request(bus: Bus, bob: Seat) -> None:
    bob.live()
    cancelled = bob.send()
    bob.nudged()
    bus.operator.cancel(cancelled)
    later = bob.send()
    has(bob.nudged().wake, f"request {later} ")


@step(ceo=HUMAN)
def a_deadline_ends_with_its_request(bus: Bus, ceo: Seat) -> None:
    with bus.operator.transaction():
        answered, cancelled, late = (ceo.send(deadline=0.01) for _ in range(3))
        bus.acting_as(ceo).reply(answered, "done")
        bus.operator.cancel(cancelled)
    bus.reply(late, "failure")
    same((bus.state(answered), bus.state(cancelled)), ("answered", "cancelled"))


@step()
def only_the_requests_in_hand_end_a_turn_or_fail_with_it(bus: Bus, bob: Seat) -> None:
    earlier, session = bob.at_work()
    bus.sql("UPDATE wakebus.seat SET engine = 'claude' WHERE name = %s", bob)
    (turn := session.bus.session).end_turn()
    cancelled, current = bob.send(), bob.send()
    session.read()
    unread = bob.send()
    bus.operator.cancel(bob.send())
    same(turn.check_turn().halt, None)
    bus.operator.cancel(cancelled)
    has(turn.check_turn().halt, f"request {cancelled}")
    same(turn.check_turn().halt, None)
    turn.fail_turn("it took too long")
    same([bus.state(it) for it in (earlier, current, unread)], ["open", "failed", "open"])
