"""Which requests a wait excuses."""

from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    has,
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
        session.may_run("make")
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


@step(each=["reading", "watching"], ceo=HUMAN)
def a_promised_key_serves_later_requests_after(bus: Bus, bob: Seat, ceo: Seat, case: str) -> None:
    ceo.send(produces=bob)
    session = bob.live()
    session.bus.board.watch(bob)
    request = bob.send()
    session.read()
    (session.bus.board.get if case == "reading" else session.bus.board.watch)(bob)
    session.exit()
    same((bob.final_wakes(), bob.state()), (["boot"], "waiting"))
    bus.acting_as(bob).board.unwatch(bob)
    bus.reply(request, "reminder")


@step(ceo=HUMAN)
def a_question_does_not_serve_a_request_that_has_its_own_wait(
    bus: Bus, lead: Seat, ceo: Seat
) -> None:
    first, session = lead.at_work()
    for_first = session.bus.handoff(ceo, "Which one?").id
    second = lead.send()
    session.read()
    session.bus.handoff(ceo, "And for the second?")
    session.bus.cancel(for_first)
    session.exit()
    bus.reply(first, "reminder")
    same(bus.replies(second, "reminder"), [])


@step(ceo=HUMAN)
def an_answer_is_not_tried_again_after_a_crash_has_failed_its_request(
    bus: Bus, lead: Seat, ceo: Seat
) -> None:
    root, session = lead.at_work()
    bus.acting_as(ceo).reply(session.bus.handoff(ceo, "Which one?").id, "This one")
    has(session.read(), "answer")
    session.exit(1)
    same((bus.state(root), lead.final_wakes()), ("failed", ["boot"]))
