"""Tool calls that wait for a person's permission."""

from contextlib import suppress

from wakebus import Refused
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    Bus,
    Seat,
    has,
    refused,
    same,
    spend,
    step,
)


def _pending(seat: Seat) -> list[int]:
    return [it.id for it in seat.pending_approvals()]


@step(bob=NUDGED)
def an_approval_wakes_the_seat_and_allows_exactly_that_call_once(
    bus: Bus, ann: Seat, bob: Seat
) -> None:
    request, session = bob.at_work()
    same([session.may_run(), session.may_run()], [False, False])
    [approval] = _pending(bob)
    [page] = bus.alerts(bob, "approval")
    has(page, "make test", str(request))
    refused(session.bus.approvals.approve, approval)
    refused(session.bus.approvals.deny, approval)
    same(bus.acting_as(ann).approvals.pending(), [])
    session.exit()
    same(bob.final_wakes(), ["boot"])

    bus.operator.approvals.approve(approval)
    session, other = bob.booted(), ann.live()
    same((session.read(), other.bus.approvals.grants()), (["approval"], []))
    same(
        [other.may_run(), session.may_run("make test "), session.may_run(tool="Other")], [False] * 3
    )
    same([session.may_run(), session.may_run()], [True, False])
    refused(bus.operator.approvals.deny, approval)


@step(bob=NUDGED)
def a_standing_grant_holds_until_it_is_revoked(bus: Bus, bob: Seat) -> None:
    _, session = bob.at_work()
    session.may_run()
    [approval] = _pending(bob)
    bus.operator.approvals.approve(approval, always=True)
    has(bob.nudged().wake, "approval")
    same([session.may_run(), session.may_run(), session.may_run("make all")], [True, True, False])
    refused(session.bus.approvals.revoke, approval)
    has([it.id for it in bus.operator.approvals.grants()], approval)
    bus.operator.approvals.revoke(approval)
    same(session.may_run(), False)


@step()
def a_denial_gives_its_reason_and_is_final_for_that_request(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    session.may_run()
    session.exit()
    bus.operator.approvals.deny(_pending(bob)[0], "Use the quick tests")
    session = bob.booted()
    has(session.bus.inbox()[-1].body, "denied", "make test", "Use the quick tests")
    same((session.may_run(), _pending(bob)), (False, []))
    session.may_run("make quick")
    session.may_run(tool="Other")
    session.bus.reply(request, "done")
    bob.send()
    session.read()
    same((session.may_run(), len(_pending(bob))), (False, 3))


@step()
def five_calls_may_wait_and_cancelling_withdraws_them(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    with suppress(Refused):
        session.may_run("x" * (257 << 10))
    same(_pending(bob), [])
    same([session.may_run(f"make {number}") for number in range(7)], [False] * 7)
    same(len(_pending(bob)), 5)
    session.bus.session.end_turn()
    held_back = bob.send()
    session.read()
    session.may_run("make room")
    bus.operator.approvals.approve(_pending(bob)[0])
    has(bus.reply(held_back, "timer"), "again")
    bus.operator.cancel(request)
    same((_pending(bob), session.may_run("make 0")), ([], False))


@step()
def a_call_that_two_requests_need_waits_until_both_have_ended(bus: Bus, bob: Seat) -> None:
    first, session = bob.at_work()
    session.may_run()
    session.bus.session.end_turn()
    second = bob.send()
    session.read()
    session.may_run()
    bus.operator.cancel(first)
    [approval] = _pending(bob)
    bus.operator.cancel(second)
    refused(bus.operator.approvals.approve, approval)


@step(ceo=HUMAN)
def only_a_standing_grant_outlasts_a_request_that_fails(bus: Bus, bob: Seat, ceo: Seat) -> None:
    def states() -> list[str]:
        return [it.state for it in bus.operator.approvals.of_requests([request])]

    request, session = bob.at_work()
    for number in range(5):
        session.may_run(f"make {number}")
    used, revoked, unused, standing, _ = _pending(bob)
    person = bus.acting_as(ceo).approvals
    for approval in (used, revoked, unused, standing):
        person.approve(approval, always=approval == standing)
    person.revoke(revoked)
    same([session.may_run("make 0"), session.may_run("make 1")], [True, False])
    granted = [(it.id, it.decided_by) for it in person.grants() if it.seat == bob]
    same(granted, [(unused, ceo), (standing, ceo)])
    session.exit(1)
    same(states(), ["used", "revoked", "withdrawn", "always", "withdrawn", "withdrawn"])


@step()
def the_work_that_a_decision_wakes_belongs_to_its_task(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    has(session.bus.session.ask_permission("Edit", {"a": 1, "b": 2}).text, "not run")
    session.exit()
    bus.operator.approvals.approve(_pending(bob)[0])
    has((session := bob.booted()).bus.inbox()[0].body, "granted", "Edit", "again")
    same(session.bus.session.ask_permission("Edit", {"b": 2, "a": 1}).allowed, True)
    spend(session.bus, "1")
    same(bus.cost(request), 1)


@step()
def the_notice_spells_out_what_is_invisible_and_says_where_it_is_cut(bus: Bus, bob: Seat) -> None:
    bob.live().may_run(f"ls\x1b[2K\nrm -r {'x' * 700} the end")
    [notice] = bus.alerts(bob, "approval")
    has(notice, "ls\\x1b", "  | rm -r", "CUT")
    has(bob.pending_approvals()[0].input["command"], "the end")


@step()
def a_request_that_finds_no_room_waits_until_a_call_is_withdrawn(bus: Bus, bob: Seat) -> None:
    first, session = bob.at_work()
    for number in range(5):
        session.may_run(f"make {number}")
    session.bus.session.end_turn()
    held_back = bob.send()
    session.read()
    session.may_run("make room")
    session.exit()
    same((bob.final_wakes(), bus.replies(held_back, "reminder")), (["boot"], []))
    bus.operator.cancel(first)
    has([(it.kind, it.reply_to) for it in bob.booted().bus.inbox()], ("timer", held_back))
