"""What happens when a session ends, beyond what the rehearsal covers."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from wakebus import Bus, Refused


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
    assert "no longer holds" in team.cw("inbox", env=old.unmarked_env, status=1).stderr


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
    for _ in range(100):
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
