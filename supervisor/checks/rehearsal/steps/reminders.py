"""A request's one reminder, and the clock that it runs on."""

from functools import partial

from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED
from wakebus.supervisor.checks.rehearsal.trial import (
    NUDGED,
    Bus,
    Seat,
    becomes,
    has,
    same,
    step,
)


def _reminders(bus: Bus, request: int) -> int:
    return bus.events(request).count("reminded")


@step(bob=NUDGED)
def one_comes_after_five_minutes_and_the_sender_is_told(bus: Bus, ann: Seat, bob: Seat) -> None:
    sent = ann.live().bus.handoff(bob, "please").id
    session = bob.booted()
    session.read()
    bob.pass_time(4)
    same(_reminders(bus, sent), 0)
    session.bus.reply(sent, "halfway", progress=True)  # which does not put it off
    bob.pass_time(1.1)
    has(bob.nudged().wake, "reminder")
    same((session.read(), ann.unread()), (["reminder"], ["ack", "progress", "reminder"]))
    bob.pass_time(60)
    same((_reminders(bus, sent), bus.state(sent), bob.wakes()), (1, "open", ["boot", "nudge"]))


@step(bob={"remind_after": "200ms", **NUDGED})
def a_seat_or_a_request_may_set_its_own_time(bus: Bus, bob: Seat) -> None:
    with bus.operator.transaction():
        usual, patient = bob.send(), bob.send(remind_after=3600)
    session = bob.booted()
    bus.reply(usual, "reminder")
    session.bus.show(usual)
    has(bob.nudged().wake, "reminder")
    same((_reminders(bus, usual), _reminders(bus, patient)), (1, 0))


@step(on=CROWDED)
def the_bus_may_set_its_own_time(bus: Bus, bob: Seat) -> None:
    sent, _ = bob.at_work()
    bob.pass_time(55)
    same(_reminders(bus, sent), 0)
    bob.pass_time(6)
    bus.reply(sent, "reminder")


@step()
def an_answer_makes_it_lapse(bus: Bus, bob: Seat) -> None:
    with bus.operator.transaction():
        late, prompt = bob.send(remind_after=0.05), bob.send()
    session = bob.booted()
    bus.reply(late, "reminder")
    session.bus.reply(prompt, "later", wake_in=0.01)
    bus.reply(prompt, "timer")
    for request in (late, prompt):
        session.bus.reply(request, "done")
    same(session.read(), [])
    session.exit()
    bob.pass_time(60)
    same((bob.wakes(), _reminders(bus, prompt)), (["boot"], 0))


def _await_stopped_clock(bus: Bus, request: int) -> None:
    """A busy listener puts timers off, so `settle` is not enough."""
    query = (
        "SELECT clock_stopped_at IS NOT NULL OR remind_at IS NULL"
        " FROM wakebus.agent_org_handoff JOIN wakebus.seat ON name = recipient WHERE id = %s"
    )
    becomes(partial(bus.column, query, request), [True])


@step(each=["paused", "waiting"])
def the_clock_stops_while_the_seat_cannot_answer(
    bus: Bus, bob: Seat, worker: Seat, case: str
) -> None:
    sent, session = bob.at_work()
    bob.pass_time(3)
    if case == "paused":
        bus.operator.control.pause(bob)
        _await_stopped_clock(bus, sent)
        bob.pass_time(60)
        bus.operator.control.resume(bob)
    else:
        task = session.bus.handoff(worker, "help").id
        _await_stopped_clock(bus, sent)
        bob.pass_time(60)
        worker.booted().bus.reply(task, "helped")
    bob.pass_time(0.5)
    same(_reminders(bus, sent), 0)
    bob.pass_time(2)
    becomes(partial(_reminders, bus, sent), 1)


@step(each=["wake", "turn", "read"])
def the_clock_starts_at_the_first_wake_or_read(bus: Bus, bob: Seat, case: str) -> None:
    session = bob.live()
    sent, patient = bob.send(), bob.send(remind_after=3600)
    bob.pass_time(60)
    if case == "wake":
        session.exit()
        bob.booted()
    elif case == "turn":
        session.bus.session.end_turn()
    else:
        session.read()
    bob.pass_time(4)
    same(_reminders(bus, sent), 0)
    bob.pass_time(2)
    becomes(partial(_reminders, bus, sent), 1)
    same(_reminders(bus, patient), 0)


@step(bob=NUDGED)
def a_command_with_a_request_in_hand_is_left_to_work(bus: Bus, bob: Seat) -> None:
    sent, session = bob.at_work()
    for _ in range(5):
        bob.pass_time(6)
    becomes(bob.wakes, ["boot", "nudge", "nudge", "nudge"])
    same(session.bus.reply(sent, "done at last").kind, "answer")


@step(bob={"wake_limit": "1/2h"})
def the_clock_stands_while_the_boot_is_deferred(bus: Bus, bob: Seat) -> None:
    bob.live().exit()
    _await_stopped_clock(bus, sent := bob.send())
    bob.pass_time(100)
    same((_reminders(bus, sent), bob.state()), (0, "deferred"))
