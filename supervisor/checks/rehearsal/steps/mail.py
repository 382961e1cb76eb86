"""Sending, reading and searching mail, and waiting for an answer."""

import json
from datetime import timedelta
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

import wakebus
from wakebus import Refused, TimedOut
from wakebus.client.history import search
from wakebus.client.rendering import render_inbox
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    Background,
    Bus,
    Seat,
    becomes,
    eventually,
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
    refused(ceo.send, "once", key=ceo, kind="decision")
    refused(ceo.send, "once", key=ceo, produces=ceo)
    refused(bus.operator.handoff, "operator", "once", key=ceo)
    same(ceo.unread(), ["request"])
    other_sender = bus.acting_as(ceo)
    same(other_sender.handoff(ceo, "once", key=ceo).repeated, False)
    other_sender.reply(first.id, "done")
    same(ceo.send("once", key=ceo), first.id)


@step()
def mail_that_is_refused_or_rolled_back_is_not_sent(bus: Bus, bob: Seat) -> None:
    with raises(Refused, bob):
        bus.operator.handoff(f"{bob}x", "to nobody")
    refused(bob.send, "x" * (2**20 + 1))
    for recipient, body, code in (("nobody", "x", "WB002"), (bob, "", "WB001")):
        with raises(psycopg.Error) as raised:
            bus.sql("SELECT wakebus.send(NULL, %s, %s)", recipient, body)
        same(raised[0].sqlstate, code)
    refused(bus.operator.inbox, 1001)
    with bus.undone():
        refused(bus.operator.ask, bob, "before the commit", timeout=1)
    with raises(psycopg.Error):
        bus.sql("SELECT wakebus.send(NULL, %s, repeat('x', 1048577))", bob)
    for only_for_requests in ({"deadline": 60}, {"produces": bob}, {"budget": "1usd"}):
        refused(bob.send, kind="report", **only_for_requests)
    refused(bob.send, key="k" * 201)
    with raises(psycopg.Error):
        bus.sql("SELECT wakebus.board_set(NULL, %s, repeat('x', 1048577))", bob)
    with raises(ZeroDivisionError), bus.operator.transaction():
        bob.send()
        raise ZeroDivisionError
    with psycopg.connect(bus.url) as own:
        bob.send(connection=own)
        bus.operator.enqueue(bob, "a job", connection=own)
        own.rollback()
    same((bob.final_wakes(), bob.unread(), bus.operator.jobs(bob)), ([], [], []))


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


@step()
def the_command_line_asks_and_gets_the_answer(bus: Bus, bob: Seat) -> None:
    asking = bus.start_cw("handoff", bob, "Run the tests", "--wait")
    session = bob.booted()
    [request] = json.loads(bus.cw("inbox", "--json", env=session.env))
    same((request["body"], request["state"]), ("Run the tests", "open"))
    session.bus.reply(request["id"], "All pass")
    same(bus.output_of(asking), "All pass\n")


@step()
def a_full_page_has_room_for_what_needs_action(bus: Bus, ann: Seat, bob: Seat) -> None:
    sender = ann.live().bus
    sender.handoff(bob, "news", kind="report")
    request = bob.send()
    session = bob.booted()
    same(sender.caller.value("take_mail", [request]), [])
    same([it.id for it in session.bus.inbox(limit=1)], [request])
    same(session.read(), ["report"])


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


@step(ceo=HUMAN, cto=HUMAN)
def an_inserted_announcement_can_be_replied_to(bus: Bus, ceo: Seat, cto: Seat) -> None:
    insert = "INSERT INTO wakebus.agent_org_handoff (sender, recipient, kind, body)"
    with bus.undone():
        bus.sql(f"{insert} VALUES (%s, '*', 'announcement', 'news')", cto)
        [news] = (reader := bus.acting_as(ceo)).inbox()
        same((news.body, reader.reply(news.id, "thanks")[1:3]), ("news", ("report", cto)))
        for client in (reader, bus.acting_as(cto)):  # History lists it once, with its text.
            same([it.text for it in search(client.caller, "news", sender=cto)], ["news"])
    for sender, kind in (("nobody", "request"), (cto, "nonsense")):
        with raises(psycopg.Error):
            bus.sql(f"{insert} VALUES (%s, %s, %s, 'x')", sender, ceo, kind)


@step(cto=HUMAN)
def history_is_filtered_and_marks_nothing_read(bus: Bus, bob: Seat, cto: Seat) -> None:
    def found(text: str | None = None, **filters: Any) -> list[int]:
        return [it.id for it in search(asker.caller, text, **filters)]

    asker = bus.acting_as(bob)
    first, second = (asker.handoff(cto, text).id for text in ("50% off", "500 off"))
    for request in (first, second):
        bus.reply(request, "ack")
    answer = bus.acting_as(cto).reply(first, "done").id
    same((found(), len(found(kind="ack"))), ([first, second, answer], 2))
    same((found("50%"), found(sender=cto), found(state="open")), ([first], [answer], [second]))
    same((found(limit=1), found(before=second)), ([answer], [first]))
    same((found(since=timedelta(0)), cto.unread()), ([], ["request"]))
    same((found(recipient=bob), found(state="answered")), ([answer], [first]))
    refused(found, sender=f"{cto}x")


@step(ceo=HUMAN)
def a_blocking_wait_outlasts_its_connection(bus: Bus, ceo: Seat) -> None:
    waiters = (
        "FROM pg_stat_activity WHERE application_name = %s AND state = 'idle'"
        " AND strpos(query, 'take_answer') > 0"
    )
    request = ceo.send()
    same(bus.operator.reply(request, "And soon, please")[1:3], ("report", ceo))
    with wakebus.Bus.connect(make_conninfo(bus.url, application_name=ceo)) as asker:
        waiting = Background(partial(asker.wait, request))
        eventually(partial(bus.sql, f"SELECT pg_terminate_backend(pid) {waiters}", ceo), "the wait")
        with bus.operator.transaction():
            person = bus.acting_as(ceo)
            person.reply(request, "halfway", progress=True)
            for answer in ("done", "done better"):
                person.reply(request, answer)
        same([waiting.result().body, asker.wait(request).body], ["done", "done better"])
