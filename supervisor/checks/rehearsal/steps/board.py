"""The board's keys, watches and promises. Each step names its keys after its seats."""

from functools import partial

import wakebus
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    Background,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    lacks,
    raises,
    refused,
    same,
    step,
)


@step(bob={"watch": ["SEAT"], **NUDGED})
def a_write_wakes_its_watchers_and_never_the_writer(bus: Bus, bob: Seat) -> None:
    board = bus.operator.board
    with bus.operator.transaction():
        same([board.set(bob, text).watchers for text in ("secret one", "secret two")], [1, 1])
    session = bob.booted()
    lacks(session.wake, "secret")
    same((session.bus.board.get(bob).value, bob.unread()), ("secret two", []))
    same(session.bus.board.set(bob, "its own").watchers, 0)
    same(bob.final_wakes(), ["boot"])
    refused(session.bus.board.unwatch, bob)
    board.delete(bob)
    bob.nudged()
    same((session.read(), board.get(bob).value), (["board"], None))


@step()
def a_watch_lasts_across_sessions_until_it_is_dropped(bus: Bus, bob: Seat) -> None:
    bus.operator.board.set(bob, "old")
    session = bob.live()
    same(session.bus.board.watch(bob).version, 1)
    session.exit()
    same(bob.final_wakes(), ["boot"])
    bus.operator.board.set(bob, "new")
    session = bob.booted()
    same((session.read(), session.bus.board.unwatch(bob)), (["board"], True))
    session.exit()
    bus.operator.board.set(bob, "newer")
    same(bob.final_wakes(), ["boot", "boot"])


@step(key=HUMAN)
def a_key_keeps_its_versions_and_refuses_a_stale_write(bus: Bus, key: Seat) -> None:
    board = bus.operator.board
    same(board.set(key, "one", if_version=0).version, 1)
    refused(board.set, key, "stale", if_version=0)
    refused(board.set, key, "stale", if_version=2)
    same(board.set(key, "two", if_version=1).version, 2)
    refused(board.delete, key, if_version=1)
    same([(it.key, it.version, it.author) for it in board.list(key)], [(key, 2, "operator")])
    for name in (key.upper(), f"{key}/below", f"../{key}", f"{key} x", "k" * 201):
        refused(board.set, name, "cannot be a file")
    board.delete(key)
    same([(it.version, it.value) for it in board.history(key)], [(3, None), (2, "two"), (1, "one")])
    same([it.version for it in board.history(key, 1, before=3)], [2])
    same(board.list(key), [])
    refused(board.delete, key)
    refused(board.set, key, "x" * (2**20 + 1))
    same(board.set(f"{key}/below", "").version, 1)
    refused(board.set, key, "cannot be a folder too")
    refused(board.set, key.upper(), "nor in another case")
    board.delete(f"{key}/below")
    same(board.set(key, "again", if_version=0).version, 4)


@step(each=["a crash", "a clean exit"], consumer={"watch": ["SEAT"]})
def a_broken_promise_wakes_the_watchers_with_an_error(
    bus: Bus, producer: Seat, consumer: Seat, case: str
) -> None:
    session = producer.live()
    session.bus.board.promise(consumer)
    same(consumer.state(), "waiting")
    session.exit(int(case == "a crash"))
    entry = consumer.booted().bus.board.get(consumer)
    same((entry.error is not None, entry.promised_by, consumer.unread()), (True, [], []))
    bus.operator.board.set(consumer, "at last")
    same(bus.operator.board.get(consumer).error, None)


@step()
def a_promise_ends_with_a_later_write_or_when_it_is_given_up(bus: Bus, bob: Seat) -> None:
    board, session = bus.operator.board, bob.live()
    kept, given_up, old = (f"{bob}/{name}" for name in ("kept", "given-up", "old"))
    board.set(old, "from before the promise")
    for key in (kept, given_up, old):
        session.bus.board.promise(key)
    session.bus.board.set(kept, "here it is")
    session.bus.board.set(f"{given_up}.error", "cannot")
    session.exit(1)
    same([board.get(key).error for key in (kept, given_up)], [None, "cannot"])
    same((board.get(old).value, bool(board.get(old).error)), ("from before the promise", True))


@step()
def a_promise_stays_open_while_its_maker_waits(bus: Bus, bob: Seat, helper: Seat) -> None:
    session = bob.live()
    session.bus.board.promise(bob)
    task = session.bus.handoff(helper, "do it").id
    session.exit()
    bus.settle()
    same(bus.operator.board.get(bob)[-2:], (None, [bob]))
    helper.booted().bus.reply(task, "did it")
    session = bob.booted()
    session.read()
    session.exit()
    eventually(lambda: bus.operator.board.get(bob).error, "the promise to break")


@step()
def a_request_can_name_the_key_that_it_produces(bus: Bus, bob: Seat) -> None:
    board = bus.operator.board
    keys = written, cancelled, expired, forgotten = [f"{bob}/{name}" for name in "abcd"]
    with bus.operator.transaction():
        requests = {key: bob.send(produces=key) for key in (written, cancelled, forgotten)}
        bob.send(produces=expired, deadline=0.01)
    session = bob.booted()
    same(board.get(written).promised_by, [bob])
    session.bus.board.set(written, "42")
    bus.operator.cancel(requests[cancelled])
    has(str([it.body for it in session.bus.inbox() if it.kind == "report"]), forgotten)
    same(session.bus.reply(requests[written], "done").note, None)
    has(session.bus.reply(requests[forgotten], "done").note, forgotten)
    becomes(lambda: [bool(board.get(key).error) for key in keys], [False, True, True, False])
    session.exit()
    becomes(lambda: [bool(board.get(key).error) for key in keys], [False, True, True, True])


@step(bob={"watch": ["SEAT"]})
def only_its_maker_or_a_person_gives_a_promise_up(bus: Bus, ann: Seat, bob: Seat) -> None:
    board, other, session = bus.operator.board, bus.acting_as(ann).board, bob.live()
    refused(other.promise, ann)
    refused(session.bus.board.promise, f"{ann}.error")
    for key in (ann, bob):
        session.bus.board.promise(key)
    other.set(f"{ann}.error", "not mine to give up")
    has([(it.key, it.promised_by) for it in board.list(ann)], (ann, [bob]))
    board.set(f"{ann}.error", "never mind")
    same(board.get(ann).promised_by, [])
    session.bus.board.promise(ann)
    other.set(ann, "anyone may keep it")
    same(board.get(ann).promised_by, [])
    session.exit(1)
    same((bool(board.get(bob).error), bob.final_wakes()), (True, ["boot"]))


@step(ceo={"watch": ["SEAT/a", "SEAT/b"], **HUMAN}, cto=HUMAN)
def reading_a_key_is_the_receipt_for_that_key_alone(bus: Bus, ceo: Seat, cto: Seat) -> None:
    board, reader = bus.operator.board, bus.acting_as(ceo).board
    bus.acting_as(cto).board.watch(f"{ceo}/a")
    told = [board.set(f"{ceo}/{name}", "new").watchers for name in ("a", "a.error", "ab", "b")]
    same(told, [2, 2, 0, 1])
    same(reader.get(f"{ceo}/a").error, "new")
    same((ceo.unread(), cto.unread()), (["board"], ["board"] * 2))
    same(bus.acting_as(cto).board.unwatch(f"{ceo}/b"), False)
    same(bus.acting_as(cto).board.unwatch(f"{ceo}/a"), True)
    board.delete(f"{ceo}/a")
    has([(it.key, it.version, it.watchers) for it in board.list(ceo)], (f"{ceo}/a", 0, 1))


@step(bob={"watch": ["SEAT"]})
def a_promise_outlasts_a_delete_and_is_no_wait_of_its_maker(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    session.bus.board.set(bob, "old")
    session.bus.board.promise(bob)
    session.bus.board.delete(bob)
    same(session.bus.board.get(bob).promised_by, [bob])
    session.exit()
    bus.reply(request, "reminder")


@step(ceo=HUMAN)
def a_person_who_answers_without_the_key_breaks_the_promise(bus: Bus, ceo: Seat) -> None:
    bus.acting_as(ceo).reply(ceo.send(produces=ceo), "No")
    has(bus.operator.board.get(ceo).error, "answered")


@step(key=HUMAN)
def a_write_in_a_transaction_holds_up_only_its_own_key(bus: Bus, key: Seat) -> None:
    bus.operator.board.set(key, "one")
    with wakebus.Bus.connect(bus.url) as other:
        with bus.operator.transaction():
            bus.operator.board.set(key, "two", if_version=1)
            Background(partial(other.board.set, f"{key}-other", "new")).result()
            late = Background(partial(other.board.set, key, "stale", if_version=1))
            bus.await_blocking("the second write to wait")
        with raises(wakebus.Refused, "version 2"):
            late.result()


@step(ceo=HUMAN)
def a_wait_for_earlier_work_does_not_keep_a_promise_open(bus: Bus, bob: Seat, ceo: Seat) -> None:
    _, session = bob.at_work()
    session.bus.handoff(ceo, "Which one?")
    session.bus.session.end_turn()
    request = bob.send()
    session.read()
    session.bus.board.promise(bob)
    session.bus.reply(request, "done")
    session.exit()
    eventually(lambda: bus.operator.board.get(bob).error, "the promise to break")


@step(ceo=HUMAN)
def a_crash_breaks_only_the_promises_of_its_own_work(bus: Bus, bob: Seat, ceo: Seat) -> None:
    board, session = bus.operator.board, bob.live()
    for maker in (session.bus, bus.acting_as(ceo)):
        maker.board.promise(ceo)
    bus.operator.control.pause(bob)
    bob.send("still unread at the crash", produces=bob)
    session.exit(1)
    has(board.get(ceo).error, bob, "status 1")
    same((board.get(ceo).promised_by, board.get(bob)[-2:]), ([ceo], (None, [bob])))
