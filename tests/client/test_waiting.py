"""Blocking waits, and cancelling."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.team import BIN, PATIENCE, eventually
from wakebus import Bus, Refused, RequestFailed


@pytest.fixture
def chain(team):
    """A lead that has read the operator's request."""
    team.up(["lead", "worker", "helper"])
    team.root = team.bus.handoff("lead", "get it done")
    team.lead = team.booted("lead")
    team.lead.bus.inbox()
    return team


def test_a_wait_delivers_the_answer_and_so_it_wakes_nobody(chain):
    waiter = chain.start(
        BIN / "cw", "handoff", "worker", "go", "--wait", "--json", env=chain.lead.env
    )
    worker = chain.booted("worker")
    assert chain.state("lead") == "blocked"
    [task] = worker.bus.inbox()
    worker.bus.reply(task.id, "halfway", progress=True)
    worker.bus.reply(task.id, "done")
    result = json.loads(waiter.communicate(timeout=60)[0])
    assert (result["id"], result["answer"]["body"]) == (task.id, "done")

    chain.lead.bus.reply(chain.root.id, "all done")
    chain.lead.exit()
    chain.settle()
    assert chain.wakes("lead") == ["boot"]


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_an_answer_that_the_waiter_does_not_take_wakes_the_seat(chain, how):
    waiter = chain.start(BIN / "cw", "handoff", "worker", "go", "--wait", env=chain.lead.env)
    worker = chain.booted("worker")
    waiter.send_signal(how)
    worker.bus.reply(worker.bus.inbox()[0].id, "done")
    chain.lead.exit()
    assert [mail.kind for mail in chain.booted("lead").bus.inbox()] == ["ack", "answer"]


def test_a_wait_that_times_out_leaves_the_request_open(chain):
    result = chain.json("handoff", "worker", "go", "--wait", "--timeout", "100ms", status=3)
    assert chain.json("show", result["id"])["state"] == "open"


def test_a_wait_outlasts_a_lost_connection(chain):
    waiter = chain.start(BIN / "cw", "handoff", "worker", "go", "--wait")
    worker = chain.booted("worker")
    cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE classid = 1464000002"
    assert chain.sql(
        cut + " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
    worker.bus.reply(worker.bus.inbox()[0].id, "done")
    assert waiter.communicate(timeout=60)[0] == "done\n"


def test_cancelling_a_request_cancels_those_that_it_led_to(chain):
    task = chain.lead.bus.handoff("worker", "part")
    worker = chain.booted("worker")
    worker.bus.inbox()
    chain.bus.control.pause("helper")
    subtask = worker.bus.handoff("helper", "part of a part")
    other_root = chain.bus.handoff("lead", "something else")
    chain.lead.bus.inbox()
    other_task = chain.lead.bus.handoff("worker", "unrelated")

    assert chain.json("cancel", chain.root.id)["cancelled"] == [chain.root.id, task.id, subtask.id]
    assert chain.events(task.id)[-1] == "cancelled"
    assert {chain.bus.show(sent.id)[0].state for sent in (other_root, other_task)} == {"open"}
    assert any("Stop working" in mail.body for mail in worker.bus.inbox())
    with pytest.raises(RequestFailed, match="cancelled"):
        chain.bus.wait(chain.root.id, 5)

    assert worker.bus.reply(task.id, "too late").kind == "report"
    chain.bus.control.resume("helper")
    chain.settle()
    assert chain.wakes("helper") == []


def test_a_request_that_two_led_to_lasts_until_both_are_cancelled(chain):
    first, second = chain.bus.handoff("lead", "one"), chain.bus.handoff("lead", "two")
    chain.lead.bus.inbox()
    shared = chain.lead.bus.handoff("worker", "for both")
    named = chain.lead.bus.handoff("worker", "for the first", cause=first.id)
    assert chain.bus.cancel(first.id) == [first.id, named.id]
    assert chain.bus.cancel(second.id) == [second.id, shared.id]


def test_an_asker_hears_when_the_operator_cancels_its_request(chain):
    task = chain.lead.bus.handoff("worker", "part")
    chain.lead.exit()
    with pytest.raises(Refused, match="can cancel"):
        chain.booted("worker").bus.cancel(task.id)
    chain.bus.cancel(task.id)
    assert "cancelled by operator" in eventually(chain.booted("lead").bus.inbox)[-1].body


def wait_in_threads(team, pool, count):
    """Returns once each wait has begun or been refused."""
    settled = threading.Semaphore(0)

    def ask(number):
        with Bus.connect(team.url) as bus:
            try:
                return bus.ask("bob", f"{number}", timeout=90, on_sent=lambda _: settled.release())
            except Refused as refusal:
                settled.release()
                return refusal

    waits = []
    for number in range(count):
        waits.append(pool.submit(ask, number))
        assert settled.acquire(timeout=PATIENCE)
    return waits


@pytest.mark.slow
def test_150_waits_work_and_those_past_the_limit_leave_the_bus_its_connections(embedded_team):
    team = embedded_team
    team.up(["bob", "ann"])
    with ThreadPoolExecutor(260) as pool:
        waits = wait_in_threads(team, pool, 260)
        sent = team.bus.handoff("ann", "still possible?")
        team.booted("ann").bus.reply(sent.id, "yes")
        assert "bob" in team.cw("status").stdout
        bob = team.booted("bob")
        for mail in (requests := bob.bus.inbox()):
            bob.bus.reply(mail.id, mail.body)
    results = [wait.result() for wait in waits]
    assert 150 <= len(requests) < 260
    assert [mail.body for mail in results[: len(requests)]] == [mail.body for mail in requests]
    assert all("connections are in use" in str(it) for it in results[len(requests) :])
