"""What a task is charged, and its budget."""

import json
from decimal import Decimal

from wakebus.client.history import search
from wakebus.client.spending import ModelCall
from wakebus.client.tasks import task_tree
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    has,
    lacks,
    refused,
    same,
    spend,
    step,
)


@step()
def a_call_is_charged_once_to_the_tasks_in_hand(bus: Bus, lead: Seat, worker: Seat) -> None:
    with bus.operator.transaction():
        first, second = lead.send(), lead.send()
    leading = lead.booted()
    leading.read()
    for _ in range(2):
        leading.bus.session.record_calls([ModelCall("one", "model", 2, 20, 200, 2000, Decimal(2))])
    same(bus.operator.spending.of_request(first), (111, 1000, 1))
    part = leading.bus.handoff(worker, "a part", cause=second).id
    spend(worker.booted().bus, "4")
    same([bus.cost(it) for it in (first, second, part)], [1, 5, 4])
    same([it.usd for it in bus.operator.spending.by_seat() if it.seat == lead], [2])
    leading.bus.session.end_turn()
    third = lead.send()
    leading.bus.reply(third, "done")
    spend(leading.bus, "0.5")  # in a new turn, after its answer
    same([bus.cost(it) for it in (first, third)], [1, Decimal("0.5")])


@step()
def a_task_s_budget_covers_what_it_leads_to_and_holds_up_no_other(
    bus: Bus, lead: Seat, worker: Seat
) -> None:
    finished, leading = lead.at_work()
    leading.bus.reply(finished, "done")
    root = lead.send(budget="1usd")
    leading.read()
    part = leading.bus.handoff(worker, "a part", budget="99usd", cause=finished).id
    same(spend(leading.bus, "0.5"), None)
    refused(leading.bus.spending.add, "1usd", request=root)
    leading.exit()
    working = worker.booted()
    working.read()
    has(spend(working.bus, "1"), str(root))  # shared with the request that it named
    working.await_end()
    same((worker.final_wakes(), bus.state(part)), (["boot"], "open"))

    has(bus.alerts(f"--request {root}")[-1], "cw budget add")
    other = worker.send()
    working = worker.booted()
    same([it.id for it in working.bus.inbox()], [other])
    same(spend(working.bus, "0.5"), None)
    working.bus.reply(other, "done")
    working.exit()
    bus.operator.spending.add("1usd", request=root)
    same([it.id for it in worker.booted().bus.inbox()], [part])


@step()
def a_task_warns_at_80_percent_and_giving_it_up_frees_shared_work(
    bus: Bus, lead: Seat, worker: Seat
) -> None:
    with bus.operator.transaction():
        limited, other = lead.send(budget="1usd"), lead.send()
    (leading := lead.booted()).read()
    same((spend(leading.bus, "1.58"), bus.alerts(f"for request {limited} ")), (None, []))
    same((spend(leading.bus, "0.02"), len(bus.alerts(f"for request {limited} "))), (None, 1))
    same((spend(leading.bus, "0.02"), len(bus.alerts(f"for request {limited} "))), (None, 1))
    bus.operator.control.pause(worker)
    shared = leading.bus.handoff(worker, "for both").id
    has(spend(leading.bus, "0.38"), "budget")
    bus.operator.control.resume(worker)
    same((worker.final_wakes(), bus.state(other)), ([], "open"))
    same(bus.operator.cancel(limited), [limited])
    same([it.id for it in worker.booted().bus.inbox()], [shared])


@step()
def a_write_that_a_request_led_to_is_charged_to_it(bus: Bus, lead: Seat, worker: Seat) -> None:
    root, leading = lead.at_work()
    leading.bus.board.watch(lead)
    leading.bus.handoff(worker, "write it")
    leading.bus.session.end_turn()
    (working := worker.booted()).read()
    working.bus.board.set(lead, "here it is")
    leading.bus.board.get(lead)
    spend(leading.bus, "0.25")
    leading.bus.session.end_turn()
    bus.operator.board.set(lead, "by someone else")
    leading.bus.board.get(lead)
    spend(leading.bus, "0.5")
    same(bus.cost(root), Decimal("0.25"))


@step(ceo=HUMAN)
def all_mail_of_a_task_that_is_out_of_budget_waits_for_enough(
    bus: Bus, lead: Seat, worker: Seat, late: Seat, ceo: Seat
) -> None:
    root, leading = lead.at_work(budget="1usd")
    question = leading.bus.handoff(ceo, "Which one?").id
    part = leading.bus.handoff(worker, "a part").id
    leading.exit()
    (working := worker.booted()).read()
    has(spend(working.bus, "3"), "budget")
    working.await_end()
    has(bus.reply(part, "report"), "deferred", "budget")
    has(
        bus.reply(bus.acting_as(worker).handoff(late, "a part of it", cause=part).id, "ack"),
        "budget",
    )
    bus.acting_as(ceo).reply(question, "This one")
    bus.operator.spending.add("1usd", request=root)
    same([it.final_wakes() for it in (lead, worker, late)], [["boot"], ["boot"], []])
    same((worker.state(), bus.state(root)), ("deferred", "open"))
    same([it.state for it in search(bus.operator.caller, recipient=late)], ["deferred"])
    budgets = [
        (it.request, it.spent, it.limit, it.exhausted) for it in bus.operator.spending.budgets()
    ]
    has(budgets, (root, 3, 2, True))

    refused(bus.operator.spending.add, "5tokens", request=root)
    bus.operator.spending.add("8usd", request=root)
    has(lead.booted().read(), "answer")
    late.booted()
    same(
        (spend(worker.booted().bus, "5"), len(bus.alerts(f"$10.00 for request {root} "))), (None, 1)
    )


@step()
def a_part_may_have_a_smaller_budget_and_be_given_up(bus: Bus, lead: Seat, worker: Seat) -> None:
    root, leading = lead.at_work(budget="$9")
    part = leading.bus.handoff(worker, "a part", budget="0.4k tokens").id
    (working := worker.booted()).read()
    has(spend(working.bus, "1", tokens=100), str(part))
    working.await_end()
    same((spend(leading.bus, "1"), bus.cost(root)), (None, 2))
    same(leading.bus.cancel(part), [part])
    same((worker.final_wakes(), worker.state()), (["boot"], "asleep"))


@step(ceo=HUMAN)
def an_answered_task_that_is_out_of_budget_can_be_given_up(bus: Bus, lead: Seat, ceo: Seat) -> None:
    root, session = lead.at_work(budget="1usd")
    asked = session.bus.handoff(ceo, "Which one?").id
    session.bus.reply(root, "I have asked")
    spend(session.bus, "1")
    session.await_end()
    bus.acting_as(ceo).reply(asked, "This one")
    same((lead.final_wakes(), lead.state()), (["boot"], "deferred"))
    same((bus.operator.cancel(root), lead.final_wakes(), lead.state()), ([], ["boot"], "asleep"))


@step(ceo=HUMAN)
def the_work_that_a_timer_wakes_belongs_to_its_task(bus: Bus, bob: Seat, ceo: Seat) -> None:
    request, session = bob.at_work()
    session.bus.session.end_turn()
    session.bus.reply(request, "later", wake_in=0.01)
    bus.reply(request, "timer")
    same(session.read(), ["timer"])
    # Another seat's call may have the same key.
    for client in (bus.acting_as(ceo), session.bus):
        client.session.record_calls([ModelCall(bob, "model", 0, 0, 0, 1, Decimal(0))])
    same(bus.operator.spending.of_request(request).output_tokens, 1)
    asked = session.bus.handoff(ceo, "Which one?").id
    same(bus.operator.cancel(request), [request, asked])


@step()
def an_answer_has_only_its_task_s_commits_and_show_has_those_of_its_parts(
    bus: Bus, lead: Seat, worker: Seat
) -> None:
    for seat in (lead, worker):
        bus.operator.control.pause(seat)
    root, other = lead.send(), worker.send()
    part = bus.acting_as(lead).handoff(worker, "a part", cause=root).id
    commits = [
        {"sha": digit * 40, "subject": subject, "tasks": tasks}
        for digit, subject, tasks in (
            ("1", "Ours", [root]),
            ("2", "Theirs", [other]),
            ("3", "Unmarked", []),
        )
    ]
    work = json.dumps({"branch": "work", "commits": commits})
    bus.acting_as(worker).caller.call("reply", part, "done", False, None, work)
    has(answer := bus.reply(part, "answer"), "Ours", "Unmarked")
    lacks(answer, "Theirs")
    same([it.subject for it in task_tree(bus.operator, root).commits], ["Ours", "Unmarked"])
