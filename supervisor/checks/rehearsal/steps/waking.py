"""What wakes whom: each row of the table, for a seat that is asleep and one that is live."""

import json

import psycopg

from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED, RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


@step(each=["request", "decision"])
def a_request_is_acked_and_boots_its_recipient_alone(
    bus: Bus, ann: Seat, bob: Seat, case: str
) -> None:
    sent = bob.send("secret plans", kind=case)
    same(bus.reply(sent, "ack"), "Received, acting.")
    session = bob.booted()
    has(session.wake, f"{case} {sent} from operator")
    lacks(session.wake, "secret")
    same(bus.events(sent), ["sent", "acked", "booted"])
    same((bob.state(), bob.final_wakes(), ann.wakes()), ("running", ["boot"], []))
    same(
        [(it.id, it.body, it.from_human) for it in session.bus.inbox()],
        [(sent, "secret plans", True)],
    )
    session.bus.reply(sent, "done")
    session.exit()
    same((bus.replies(sent, "answer"), bus.state(sent)), (["done"], "answered"))
    same((bob.final_wakes(), bob.state(), len(bus.replies(sent, "ack"))), (["boot"], "asleep", 1))


@step(bob=NUDGED)
def a_person_s_mail_nudges_a_live_seat(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    for count, kind in enumerate(["request", "decision", "report"], 1):
        sent = bob.send("secret plans", kind=kind)
        nudge = bob.nudged()
        has(nudge.wake, f"{kind} {sent} from operator")
        lacks(nudge.wake, "secret")
        same((nudge.env.get("CW_PID"), nudge.env.get("CW_TOKEN")), (str(session.pid), None))
        same(session.read(), [kind])
        has(bus.events(sent), "nudged")
        same(bob.final_wakes(), ["boot"] + ["nudge"] * count)


@step()
def a_person_s_report_leaves_a_seat_asleep(bus: Bus, bob: Seat) -> None:
    bob.send("for your information", kind="report")
    same(bob.final_wakes(), [])
    bob.send()
    same(bob.booted().read(), ["report", "request"])


@step(each=["answer", "failure"], ann=NUDGED)
def the_end_of_its_own_request_wakes_the_asker(bus: Bus, ann: Seat, bob: Seat, case: str) -> None:
    asker = ann.live()
    for is_live in (True, False):
        sent = asker.bus.handoff(bob, "please").id
        if not is_live:
            asker.exit()
        worker = bob.booted()
        worker.read()
        if case == "answer":
            worker.bus.reply(sent, "done")
        worker.exit(int(case == "failure"))
        woken = ann.nudged() if is_live else ann.booted()
        has(woken.wake, case)
        same((asker if is_live else woken).read(), ["ack", case])


@step(on=RELOADED, each=["asleep", "live"], ann=NUDGED, ceo=HUMAN)
def quiet_mail_only_reaches_the_inbox(bus: Bus, ann: Seat, bob: Seat, ceo: Seat, case: str) -> None:
    session = ann.live()
    session.read()
    asked = session.bus.handoff(bob, "please", remind_after=0.05).id
    note = session.bus.handoff(bob, "by the way", kind="report").id
    bus.reply(question := session.bus.handoff(ceo, "Which one?").id, "ack")
    if case == "asleep":
        session.exit()
    other = bob.booted().bus
    other.handoff(ann, "news", kind="report")
    for sender, request in ((other, asked), (bus.acting_as(ceo), question)):
        sender.announce("news for all")
        sender.reply(request, "halfway", progress=True)
    same(other.reply(note, "thanks").kind, "report")
    bus.reply(asked, "reminder")
    same((ann.final_wakes(), bus.state(asked)), (["boot"], "open"))
    same(ann.unread(), sorted(["ack", "announcement", "progress", "report"] * 2 + ["reminder"]))
    lacks([it.sender for it in other.inbox() if it.kind == "announcement"], bob)


@step(bob=NUDGED)
def mail_joins_the_wake_that_is_outstanding(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    for number in range(20):
        bob.send(f"task {number}")
    bob.nudged()
    same(bob.final_wakes(), ["boot", "nudge"])
    same([it.body for it in session.bus.inbox()], [f"task {number}" for number in range(20)])
    same(bob.final_wakes(), ["boot", "nudge"])


@step(bob=NUDGED)
def mail_that_a_partial_read_misses_is_nudged_for(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    first = bob.send()
    bob.nudged()
    second = bob.send()
    bus.settle()
    session.bus.reply(first, "only this one")
    has(bob.nudged().wake, f"request {second} ")


@step()
def mail_for_a_running_command_boots_it_again_after_it_exits(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    sent = bob.send()
    bus.reply(sent, "ack")
    same(bob.final_wakes(), ["boot"])
    session.exit()
    same([it.id for it in bob.booted().bus.inbox()], [sent])


@step()
def every_answer_wakes_the_asker(bus: Bus, lead: Seat, worker: Seat) -> None:
    session = lead.live()
    task = session.bus.handoff(worker, "do it").id
    session.exit()
    working = worker.booted()
    for answer in ("On it", "The real answer"):
        working.bus.reply(task, answer)
        session = lead.booted()
        same(session.bus.inbox()[-1].body, answer)
        session.exit()


@step(bob=NUDGED)
def a_timer_brings_a_request_back(bus: Bus, bob: Seat) -> None:
    sent, session = bob.at_work()
    session.bus.reply(sent, "CI runs", wake_in=0.2)
    has(bob.nudged().wake, "timer")
    same(session.read(), ["timer"])
    session.bus.session.report(nudgeable=False)
    bus.cw("reply", sent, "CI runs", "--progress", "--wake-in", "1s", env=session.env)
    session.exit()
    [timer] = bob.booted().bus.inbox()
    same((timer.kind, timer.reply_to, bus.state(sent)), ("timer", sent, "open"))
    asked_at = next(it.at for it in bus.operator.show(sent)[1])
    within((timer.sent_at - asked_at).total_seconds(), 1)
    same(bus.replies(sent, "reminder"), [])


@step()
def an_insert_is_a_complete_send(bus: Bus, bob: Seat) -> None:
    insert = "INSERT INTO wakebus.agent_org_handoff (sender, recipient, kind, body)"
    [sent] = bus.column(
        f"{insert} VALUES ('operator', %s, 'request', 'from SQL') RETURNING id", bob
    )
    same([it.body for it in bob.booted().bus.inbox()], ["from SQL"])
    same(bus.replies(sent, "ack"), ["Received, acting."])


@step(bob=NUDGED)
def an_unread_nudge_is_repeated_except_during_a_turn(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    bob.send()
    bob.nudged()
    bob.pass_time(1)
    same(bob.wakes(), ["boot", "nudge"])
    bob.pass_time(1.1)
    bob.nudged()
    session.bus.session.report(busy=True)
    bob.pass_time(3)
    same(bob.wakes(), ["boot", "nudge", "nudge"])


@step(on=CROWDED, bob=NUDGED)
def a_session_that_ignores_three_wakes_is_replaced(bus: Bus, bob: Seat) -> None:
    sent = bob.send()
    bob.booted().await_end()
    bob.booted()
    same((bob.wakes()[:4], bus.state(sent)), (["boot", "nudge", "nudge", "boot"], "open"))


@step()
def the_end_of_a_turn_forces_one_more_for_new_mail(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    same(session.bus.session.end_turn(), None)
    same(bob.state(), "idle")
    sent = bob.send()
    hook = json.loads(bus.cw("hook", "stop", env=session.env))
    same(hook["decision"], "block")
    has(hook["reason"], f"request {sent}")
    same((session.bus.session.end_turn(), bob.unread()), (None, ["request"]))
    same(bob.wakes(), ["boot", "turn"])


@step(on=CROWDED, ceo=HUMAN)
def every_request_of_a_burst_is_acked(bus: Bus, ceo: Seat) -> None:
    table = "wakebus.agent_org_handoff"
    burst = bus.column(
        f"INSERT INTO {table} (sender, recipient, kind, body)"
        " SELECT %s, %s, 'request', 'please' FROM generate_series(1, 501) RETURNING id",
        *(ceo, ceo),
    )
    becomes(lambda: ceo.unread().count("ack"), len(burst))
    bus.sql(f"DELETE FROM {table} WHERE recipient = %s", ceo)


@step(on=CROWDED)
def a_locked_seat_is_seen_to_afterwards(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    with psycopg.connect(bus.url) as holding:
        holding.execute("SELECT FROM wakebus.seat WHERE name = %s FOR NO KEY UPDATE", [bob])
        session.leave()
        await_exit(session.process)
        sent = bob.send()
        bus.settle()
    same(
        ([it.id for it in bob.booted().bus.inbox()], bus.reply(sent, "ack")),
        ([sent], "Received, acting."),
    )
