"""What happens when a session ends."""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness.team import BIN, eventually
from wakebus import Bus, Refused, RequestFailed
from wakebus.base.processes import Process


def test_the_ack_is_there_although_the_session_crashes_at_once(team):
    team.up({"bob": {"command": ["sh", "-c", "kill -9 $$"]}})
    sent = team.bus.handoff("bob", "please")
    notice = team.reply(sent.id, "report")
    assert "parked after 3 tries" in notice
    assert "signal 9" in notice
    assert team.replies(sent.id, "ack") == ["Received, acting."]
    assert team.events(sent.id)[:5] == ["sent", "acked", "booted", "booted", "booted"]
    assert (team.state("bob"), team.bus.show(sent.id)[0].state) == ("parked", "open")


def test_a_parked_seat_says_so_once_and_answers_after_the_repair(team):
    team.up({"bob": {"command": ["./missing.sh"]}})
    first = team.bus.handoff("bob", "one")
    assert "missing.sh" in team.reply(first.id, "report")
    second = team.bus.handoff("bob", "two")
    assert "parked" in team.reply(second.id, "ack")

    team.up(["bob"])
    bob = team.booted("bob")
    for mail in bob.bus.inbox():
        bob.bus.reply(mail.id, "done")
    bob.exit()
    assert team.state("bob") == "asleep"
    assert len(team.replies(first.id, "report")) == 1
    assert team.replies(first.id, "reminder") == []


def test_exit_75_hands_the_request_to_the_next_session(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    assert [mail.again for mail in bob.bus.inbox()] == [False]
    bob.exit(75)
    assert [(mail.id, mail.again) for mail in team.booted("bob").bus.inbox()] == [(sent.id, True)]
    assert team.replies(sent.id, "failure") == []


def test_a_crash_fails_what_was_read_and_leaves_the_rest_to_a_new_session(team):
    team.up(["bob"])
    read, answered = team.bus.handoff("bob", "read"), team.bus.handoff("bob", "answered")
    bob = team.booted("bob")
    bob.bus.inbox()
    bob.bus.reply(answered.id, "done")
    unread = team.bus.handoff("bob", "unread")
    bob.exit(3)

    with pytest.raises(RequestFailed, match="exited with status 3") as failure:
        team.bus.wait(read.id, 30)
    log = Path(re.search(r"The log is (.*) on ", str(failure.value))[1])
    eventually(lambda: log.exists() and "last words" in log.read_text())
    assert team.replies(answered.id, "failure") == []
    assert [mail.id for mail in team.booted("bob").bus.inbox()] == [unread.id]


def test_a_clean_exit_without_an_answer_gets_the_reminder_and_then_fails(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    for expected in ("request", "reminder"):
        bob = team.booted("bob")
        assert [mail.kind for mail in bob.bus.inbox()] == [expected]
        bob.exit()
    assert "without answering" in team.reply(sent.id, "failure")
    assert team.events(sent.id) == ["sent", "acked", "booted", "read", "reminded", "failed"]


@pytest.mark.parametrize("answer_comes", ["before its exit", "after its exit"])
def test_a_lead_that_delegates_and_exits_is_never_failed(team, answer_comes):
    team.up(["lead", "worker"])
    root = team.bus.handoff("lead", "get it done")
    lead = team.booted("lead")
    lead.bus.inbox()
    task = lead.bus.handoff("worker", "do it")
    if answer_comes == "after its exit":
        lead.exit()
        team.settle()
        assert team.state("lead") == "waiting"
    team.booted("worker").bus.reply(task.id, "did it")
    if answer_comes == "before its exit":
        lead.exit()

    lead = team.booted("lead")
    assert [mail.kind for mail in lead.bus.inbox()] == ["ack", "answer"]
    lead.bus.reply(root.id, "it is done")
    lead.exit()
    team.settle()
    assert team.events(root.id) == ["sent", "acked", "booted", "read", "answered"]


def test_on_it_and_then_the_real_answer_both_wake_the_asker(team):
    team.up(["lead", "worker"])
    root = team.bus.handoff("lead", "start")
    lead = team.booted("lead")
    lead.bus.reply(root.id, "started")
    task = lead.bus.handoff("worker", "do it")
    lead.exit()
    worker = team.booted("worker")
    for answer in ("On it", "The real answer"):
        worker.bus.reply(task.id, answer)
        lead = team.booted("lead")
        assert lead.bus.inbox()[-1].body == answer
        lead.exit()


def test_wake_in_keeps_the_request_open_and_boots_the_seat_again(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "watch CI")
    bob = team.booted("bob")
    team.cw("reply", sent.id, "CI runs", "--progress", "--wake-in", "1s", env=bob.env)
    bob.exit()
    [timer] = team.booted("bob").bus.inbox()
    assert (timer.kind, timer.reply_to) == ("timer", sent.id)
    assert team.replies(sent.id, "reminder") == []


def test_a_replaced_sessions_token_can_do_nothing(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    old = team.booted("bob")
    with Bus.connect(old.env["CW_DATABASE_URL"], token=old.env["CW_TOKEN"]) as stale:
        old.kill()
        team.booted("bob")
        for act in (stale.inbox, lambda: stale.reply(sent.id, "x"), lambda: stale.announce("x")):
            with pytest.raises(Refused, match="no longer holds"):
                act()
    assert "no longer holds" in team.cw("inbox", env=old.env, status=1).stderr


def test_children_that_a_session_leaves_behind_are_ended(team):
    team.up({"bob": {"command": ["sh", "-c", "sleep 600 & cw reply 1 $!; read _ < gate"]}})
    os.mkfifo(team.project / "gate")
    child = Process.of(int(team.bus.ask("bob", "please", timeout=30).body))
    (team.project / "gate").write_text("\n")
    assert child.wait(30)


def test_fifty_concurrent_requests_start_one_process(team):
    team.up(["bob"])

    def send(number):
        with Bus.connect(team.url) as bus:
            return bus.handoff("bob", f"task {number}").id

    with ThreadPoolExecutor(50) as pool:
        ids = set(pool.map(send, range(50)))
    team.settle()
    assert {mail.id for mail in team.booted("bob").bus.inbox()} == ids
    assert team.wakes("bob") == ["boot"]
    assert {len(team.replies(mail_id, "ack")) for mail_id in ids} == {1}


def test_mail_around_a_sessions_exit_is_always_picked_up(team):
    team.up(["bob"], wake_limit="100000/1m")
    order = random.Random(7)
    sent = team.bus.handoff("bob", "first")
    for _ in range(300):
        bob = team.booted("bob")
        assert [mail.id for mail in bob.bus.inbox()] == [sent.id]
        bob.bus.reply(sent.id, "done")
        moment = order.choice(["before", "during", "as it dies", "after"])
        if moment != "before":
            bob.exit(wait=moment == "after")
        if moment == "as it dies":
            bob.process.wait(30)
        sent = team.bus.handoff("bob", "next")
        if moment == "before":
            bob.exit(wait=False)
        bob.close()
    assert team.sql("SELECT count(*) FROM wakebus.agent_org_handoff WHERE kind = 'failure'") == [
        (0,)
    ]


def test_a_crash_that_read_nothing_fails_nothing_of_an_earlier_session(team):
    team.up(["lead", "worker"])
    sent = team.bus.handoff("lead", "get it done")
    lead = team.booted("lead")
    lead.bus.inbox()
    lead.bus.handoff("worker", "do it")
    lead.exit()
    team.cw("connect", "lead", "--", "false", status=1)
    assert team.bus.show(sent.id)[0].state == "open"


def test_all_that_an_interrupted_turn_read_is_handed_back(team):
    team.up({"bob": team.puppet(watch=["a", "b"])})
    with team.bus.transaction():
        for key in "ab":
            team.bus.board.set(key, "new")
    bob = team.booted("bob")
    for key in "ab":
        bob.bus.board.get(key)
    bob.exit(75)
    assert len(team.booted("bob").bus.inbox()) == 2


def test_a_crash_also_ends_the_daemons_that_the_session_started(team):
    daemon = f"{BIN}/python -c 'import os, time; os.setsid(); print(os.getpid()); time.sleep(600)'"
    script = (
        f"(env PYTHONUNBUFFERED=1 {daemon} &) | (read pid; cw reply 1 $pid); read _ < gate; exit 1"
    )
    team.up({"bob": {"command": ["sh", "-c", script]}})
    os.mkfifo(team.project / "gate")
    stray = Process.of(int(team.bus.ask("bob", "please", timeout=30).body))
    (team.project / "gate").write_text("\n")
    assert stray.wait(30)
