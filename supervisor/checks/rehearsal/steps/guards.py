"""The wake limit, the session cap and the send limit."""

from functools import partial
from typing import Any

from wakebus import Refused
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    SESSION,
    Background,
    Bus,
    Seat,
    eventually,
    has,
    raises,
    refused,
    same,
    step,
    within,
)


def _finish(seat: Seat) -> None:
    session = seat.booted()
    for mail in session.bus.inbox():
        session.bus.reply(mail.id, "done")
    session.exit()


@step(bob={"wake_limit": "3/1h", **NUDGED})
def the_wake_limit_counts_every_wake_and_defers_the_next(bus: Bus, bob: Seat) -> None:
    bob.send(remind_after=86400)
    session = bob.booted()
    has(session.bus.session.end_turn(), bob)
    session.read()
    bob.send(remind_after=86400)
    bob.nudged()
    session.read()
    has(bus.reply(bob.send(remind_after=86400), "ack"), "wake limit of 3/1h")
    same(session.bus.session.end_turn(), None)
    has(bob.teammate().reason, "3/1h")
    has(eventually(bob.alerts, "an alert about the limit")[0], "3/1h")
    bob.pass_time(50)
    same((bob.wakes(), len(bob.alerts())), (["boot", "turn", "nudge"], 1))
    bob.pass_time(10)
    bob.nudged()


@step(bob={"wake_limit": ["1/1s", "2/1h"], "watch": ["SEAT"]})
def each_window_of_the_wake_limit_holds(bus: Bus, bob: Seat) -> None:
    for _ in range(2):
        bus.operator.board.set(bob, "new")
        session = bob.booted()
        same((session.read(), bob.alerts()), (["board"], []))
        session.exit()
    apart = "SELECT date_part('epoch', max(at) - min(at)) FROM wakebus.wake WHERE seat = %s"
    within(bus.column(apart, bob)[0], 1)
    bus.operator.board.set(bob, "new")
    has(eventually(bob.alerts, "an alert about the limit")[0], "2/1h")
    same((bob.final_wakes(), bob.state()), (["boot", "boot"], "deferred"))
    has(bob.teammate().reason, "2/1h")


def _wakes_until_deferred(bus: Bus, seat: Seat) -> int:
    session = seat.live()
    for count in range(1, 22):
        sent = seat.send()
        if not session.bus.session.end_turn():
            return count
        session.bus.reply(sent, "done")
    return 22


@step()
def the_default_wake_limit_is_twenty_a_minute(bus: Bus, bob: Seat) -> None:
    same(_wakes_until_deferred(bus, bob), 20)


@step(bob={"wake_limit": []})
def a_seat_may_have_no_wake_limit(bus: Bus, bob: Seat) -> None:
    same(_wakes_until_deferred(bus, bob), 22)


@step(on=CROWDED)
def a_seat_has_the_bus_s_wake_and_send_limits(bus: Bus, bob: Seat) -> None:
    same(_wakes_until_deferred(bus, bob), 10)
    script = bus.acting_as(bob)
    for _ in range(30):
        script.board.set(bob, "x")
    refused(script.board.set, bob, "x")
    for _ in range(31):
        bus.operator.board.set(bob, "a person has no limit")


@step(on=CROWDED)
def the_session_cap_serves_seats_in_the_order_that_they_came(
    bus: Bus, busy: Seat, second: Seat, first: Seat, paused: Seat, taken: Seat
) -> None:
    with bus.connected(taken):
        session = busy.live()
    for seat in (paused, first, second):
        has(bus.reply(waiting := seat.send(), "ack"), "session cap")
    bus.operator.control.pause(paused)
    second.pass_time(120)
    same((second.state(), bus.replies(waiting, "reminder")), ("deferred", []))
    has(second.teammate().reason, "session cap")
    busy.send()
    session.exit()
    for seat in (first, second, busy):
        _finish(seat)
    sessions = bus.sql(
        "SELECT seat, started_at >= lag(ended_at) OVER (ORDER BY id)"
        " FROM wakebus.session WHERE seat IN (%s, %s, %s) ORDER BY id",
        *(busy, first, second),
    )
    same(sessions, [(busy, None), (first, True), (second, True), (busy, True)])


@step(on=CROWDED, ceo={"human": True, "notify": SESSION})
def the_session_cap_leaves_out_the_blocked_the_idle_and_pages(
    bus: Bus, lead: Seat, middle: Seat, worker: Seat, ceo: Seat
) -> None:
    with lead.live().connect() as asker:
        ceo.send(kind="decision")
        ceo.booted()
        waiting = Background(partial(asker.ask, middle, "help"))
        session = middle.booted()
        [request] = session.bus.inbox()
        has(bus.reply(session.bus.handoff(worker, "help").id, "ack"), "session cap")
        with bus.undone():
            bus.sql("DELETE FROM wakebus.session WHERE seat = %s", middle)
            bus.sql("SELECT wakebus.revoke_booted('rehearsal', true)")  # as in a drain
            same(bus.column("SELECT seat FROM wakebus.session WHERE revoked = 'down'"), [lead])
        same(session.bus.session.end_turn(), None)
        _finish(worker)
        session.bus.reply(request.id, "helped")
        same(waiting.result().body, "helped")


@step(
    each=["messages", "bytes"],
    ann={"send_limit": {"messages": 4}},
    bob={"send_limit": {"bytes": "4kB"}},
    ceo=HUMAN,
)
def the_send_limit_refuses_all_but_a_short_answer(
    bus: Bus, ann: Seat, bob: Seat, ceo: Seat, case: str
) -> None:
    seat, text = ann if case == "messages" else bob, "x" * 1000
    request, session = seat.at_work()
    sends: list[partial[Any]] = [
        partial(session.bus.reply, request, text, progress=True),
        partial(session.bus.handoff, ceo, text),
        partial(session.bus.board.set, seat, text),
        partial(session.bus.enqueue, seat, text),
    ]
    for send in sends:
        send()
    for send in sends:
        with raises(Refused, "send limit"):
            send()
    refused(session.bus.reply, request, "later", wake_in=60)
    refused(session.bus.reply, request, "x" * 5000)
    same((session.bus.reply(request, "I was in a loop").kind, len(seat.alerts())), ("answer", 1))
    refused(session.bus.reply, request, "and I still am")

    bus.sql("SELECT wakebus.drop_flood(%s, '1 hour')", seat)
    same((ceo.unread(), bus.replies(request, "progress")), ([], []))
    same(
        (bus.replies(request, "answer"), bus.operator.board.get(seat).value),
        (["I was in a loop"], text),
    )
    seat.pass_time(45)
    refused(session.bus.announce, text)
    seat.pass_time(20)
    session.bus.board.set(seat, "again")


@step(on=CROWDED, ceo=HUMAN)
def waits_and_workers_are_refused_when_connections_run_short(bus: Bus, ceo: Seat) -> None:
    bus.sql(f"ALTER DATABASE {CROWDED.name} CONNECTION LIMIT 3")
    refused(bus.operator.ask, ceo, "please", timeout=0.1)
    refused(bus.operator.work, ceo, print, until_empty=True)
    bus.sql(f"ALTER DATABASE {CROWDED.name} CONNECTION LIMIT -1")
    same(ceo.unread(), [])


@step(ceo=HUMAN)
def dropping_a_flood_keeps_what_was_read_or_is_older(bus: Bus, bob: Seat, ceo: Seat) -> None:
    script = bus.acting_as(bob)
    old, read, unread = (script.handoff(ceo, "please").id for _ in range(3))
    bus.acting_as(ceo).show(read)
    earlier = "UPDATE wakebus.agent_org_handoff SET created_at = now() - interval '2 hours'"
    bus.sql(f"{earlier} WHERE id = %s", old)
    bus.operator.control.pause(bob)
    answered, of_another = bob.send(), ceo.send()
    script.handoff(ceo, "please", produces=ceo)
    bus.operator.board.set(bob, "not the flood")
    for text in ("first", "last"):
        script.reply(answered, text)
        script.board.set(bob, text)
    bus.sql("SELECT wakebus.drop_flood(%s, '1 hour')", bob)
    same([bus.state(it) for it in (old, read, of_another, unread)], ["open"] * 3 + [None])
    same((bus.replies(answered, "answer"), script.board.get(ceo).promised_by), (["first"], []))
    same([it.value for it in script.board.history(bob)], ["last", "not the flood"])


@step(ann=NUDGED)
def an_idle_or_connected_session_gives_way_in_a_checkout(
    bus: Bus, ann: Seat, bob: Seat, cy: Seat
) -> None:
    bus.sql("UPDATE wakebus.seat SET checkout = %s WHERE name IN (%s, %s, %s)", ann, ann, bob, cy)
    with bus.connected(cy) as person:
        session = ann.live()
        has(bus.reply(bob.send(), "ack"), ann)
        session.bus.session.end_turn()
        (session := bob.booted()).read()
        has(bus.reply(ann.send(), "ack"), bob)
        person.session.report(busy=True)
        session.bus.session.end_turn()
        same(ann.final_wakes(), ["boot"])
        person.session.report(busy=False)
        ann.nudged()
