"""What happens when a session ends: each row of the table."""

import os
import shlex

from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    SESSION,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


def _pauses_between_sessions(bus: Bus, seat: Seat) -> list[float]:
    return bus.column(
        "SELECT date_part('epoch', started_at - lag(ended_at) OVER (ORDER BY id))"
        " FROM wakebus.session WHERE seat = %s ORDER BY id OFFSET 1",
        seat,
    )


@step()
def three_sessions_that_read_nothing_park_the_seat(bus: Bus, bob: Seat) -> None:
    sent, promised = bob.send(), bob.send(produces=bob)
    for _ in range(3):
        same(bus.replies(sent, "report"), [])
        bob.booted().kill()
    has(bus.reply(sent, "report"), "parked after 3 tries", "signal 9")
    same(bus.replies(sent, "ack"), ["Received, acting."])
    same(bus.events(sent)[:5], ["sent", "acked", "booted", "booted", "booted"])
    same((bob.state(), bus.state(sent), bus.state(promised)), ("parked", "open", "open"))
    eventually(lambda: bus.operator.board.get(bob).error, "the error of a parked seat's promise")
    bob.pass_time(60)
    same(bus.replies(sent, "reminder"), [])

    bob.booted().exit()
    for pause, least in zip(_pauses_between_sessions(bus, bob), (1, 2, 5), strict=True):
        within(pause, least)
    next_pause = (
        "SELECT date_part('epoch', retry_at - (SELECT max(ended_at) FROM wakebus.session"
        " WHERE seat = name)) FROM wakebus.seat WHERE name = %s"
    )
    within(bus.column(next_pause, bob)[0], 10, 19)
    same(len(bus.replies(sent, "report")), 1)


@step(bob={"command": ["./SEAT"]})
def a_parked_seat_says_so_and_is_tried_at_once_on_resume(bus: Bus, bob: Seat) -> None:
    first = bob.send()
    has(bus.reply(first, "report"), f"./{bob}", "parked")
    bus.sql("UPDATE wakebus.seat SET retry_at = now() + '30 minutes' WHERE name = %s", bob)
    has(bus.reply(second := bob.send(), "ack"), "parked")
    same(bus.needs(bob), ["parked"])
    write_private(bus.folder / bob, f"#!/bin/sh\nexec {shlex.join(SESSION)}\n", 0o700)
    bus.operator.control.resume(bob)
    session = bob.booted()
    for request in (first, second):
        session.bus.reply(request, "done")
    session.exit()
    same((bob.state(), len(bus.replies(first, "report"))), ("asleep", 1))
    same(bus.replies(first, "reminder"), [])


@step(each=["status 75", "a failed turn"], bob={"watch": ["SEAT-a", "SEAT-b"]})
def a_session_that_asks_for_another_try_hands_its_mail_back(bus: Bus, bob: Seat, case: str) -> None:
    with bus.operator.transaction():
        sent = bob.send()
        for key in "ab":
            bus.operator.board.set(f"{bob}-{key}", "new")
    session = bob.booted()
    for key in "ab":
        session.bus.board.get(f"{bob}-{key}")
    same([(it.id, it.again) for it in session.bus.inbox()], [(sent, False)])
    if case == "a failed turn":
        session.bus.session.report(failure="the API is down")
    session.exit(75 if case == "status 75" else 0)
    has((session := bob.booted()).wake, "again")
    again = [(it.kind, it.again) for it in session.bus.inbox()]
    same(again, [("request", True), ("board", True), ("board", True)])
    same((bus.replies(sent, "failure"), bus.replies(sent, "reminder")), ([], []))


@step(each=["status 3", "signal 9", "signal 15"])
def a_crash_fails_what_was_read_and_leaves_the_rest(bus: Bus, bob: Seat, case: str) -> None:
    read, session = bob.at_work()
    session.bus.reply(answered := bob.send(), "done")
    unread = bob.send()
    session.print("its last output")
    session.start("child")  # so that the line has been printed
    how, number = case.split()
    if how == "status":
        session.leave(int(number))
    else:
        os.kill(session.pid, int(number))
    log = bus.home.session_log(bob, session.session)
    has(bus.reply(read, "failure"), case, str(log))
    eventually(lambda: log.exists() and "its last output" in log.read_text(), "its output")
    same([it.id for it in bob.booted().bus.inbox()], [unread])
    same([bus.state(it) for it in (read, answered, unread)], ["failed", "answered", "open"])
    same(bus.replies(answered, "failure"), [])


@step(bob={"watch": ["SEAT"]})
def other_mail_is_tried_once_more_after_a_crash(bus: Bus, bob: Seat) -> None:
    bus.operator.board.set(bob, "new")
    for again in (False, True):
        session = bob.booted()
        same(([it.again for it in session.bus.inbox()], bob.alerts()), ([again], []))
        session.exit(1)
    same((bob.final_wakes(), len(bob.alerts())), (["boot", "boot"], 1))


@step()
def a_clean_exit_without_an_answer_gets_the_reminder_and_then_fails(bus: Bus, bob: Seat) -> None:
    sent = bob.send()
    for kind in ("request", "reminder"):
        session = bob.booted()
        same(session.read(), [kind])
        session.bus.session.report(last_words="I found it")
        session.exit()
    has(bus.reply(sent, "failure"), "without answering", "I found it")
    same(bus.events(sent), ["sent", "acked", "booted", "read", "reminded", "failed"])
    same(bob.final_wakes(), ["boot", "boot"])


@step()
def a_crash_ends_its_children_and_its_daemons(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    left = session.start("child"), session.start("daemon")
    session.exit(1)
    await_exit(*left)


@step()
def a_clean_exit_ends_its_children_and_stop_ends_its_daemons(
    bus: Bus, ann: Seat, bob: Seat
) -> None:
    anns_daemon = (other := ann.live()).start("daemon")
    other.exit()
    session = bob.live()
    child, daemon = session.start("child"), session.start("daemon")
    session.exit()
    await_exit(child)
    bus.settle()
    same(daemon.is_alive(), True)
    bus.operator.control.stop(bob)
    await_exit(daemon)
    bus.settle()
    same(anns_daemon.is_alive(), True)
    bus.operator.control.stop(ann)


@step()
def a_session_that_works_clears_the_count_of_tries(bus: Bus, bob: Seat) -> None:
    sent = bob.send()
    bob.booted().exit()
    (session := bob.booted()).bus.reply(sent, "done")
    session.exit()
    same(bus.column("SELECT tries FROM wakebus.seat WHERE name = %s", bob), [0])


@step()
def a_seat_keeps_the_logs_of_its_last_twenty_sessions(bus: Bus, bob: Seat) -> None:
    for length in range(1, 26):
        write_private(bus.home.session_log(bob, 0).with_name(f"{'0' * length}.log"), "old")
    session = bob.live()
    session.exit()
    log = bus.home.session_log(bob, session.session)
    becomes(lambda: (len(list(log.parent.iterdir())), log.exists()), (20, True))


@step()
def only_the_interrupted_turn_s_mail_is_handed_back(bus: Bus, bob: Seat) -> None:
    earlier, session = bob.at_work()
    session.bus.reply(earlier, "later", wake_in=3600)
    session.bus.session.end_turn()
    with bus.operator.transaction():
        current, answered = bob.send(), bob.send()
    session.read()
    session.bus.reply(answered, "done")
    session.exit(75)
    same([it.id for it in bob.booted().bus.inbox()], [current])


@step(ceo=HUMAN)
def an_answer_is_handed_back_unless_it_has_been_dealt_with(bus: Bus, lead: Seat, ceo: Seat) -> None:
    root, session = lead.at_work()
    asked = session.bus.handoff(ceo, "Which one?").id
    session.exit()
    bus.acting_as(ceo).reply(asked, "This one")
    (session := lead.booted()).read()
    session.exit(75)
    session = lead.booted()
    same([(it.kind, it.again) for it in session.bus.inbox()], [("answer", True)])
    session.bus.reply(root, "done")
    session.exit(75)
    same(lead.unread(), [])


@step()
def a_parked_seat_is_tried_at_least_every_half_hour(bus: Bus, bob: Seat) -> None:
    bus.sql("UPDATE wakebus.seat SET tries = 40 WHERE name = %s", bob)
    bob.send()
    bob.booted().exit(1)
    ended = "SELECT date_part('epoch', ended_at) FROM wakebus.session WHERE seat = %s"
    within((bob.retry_at() or 0) - bus.column(ended, bob)[0], 1800, 1860)


@step(bob={"watch": ["SEAT"]})
def a_turn_that_fails_for_good_with_no_request_is_reported(bus: Bus, bob: Seat) -> None:
    bus.operator.board.set(bob, "new")
    (session := bob.booted()).bus.board.promise(f"{bob}-result")
    session.bus.session.fail_turn("it took too long")
    has(bob.alerts()[0], "took too long")
    has(bus.operator.board.get(f"{bob}-result").error, "took too long")
    session.exit()
    same(bob.final_wakes(), ["boot"])
