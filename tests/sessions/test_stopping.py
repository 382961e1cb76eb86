"""Pause, stop, resume and down."""

import pytest

from tests.harness.team import BIN, eventually
from wakebus.base.processes import Process
from wakebus.db.embedded import EmbeddedPostgres

# Ignores SIGTERM, and has started a daemon that left its process tree and group.
STUBBORN = f"""
trap '' TERM
daemon='import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)'
({BIN}/python -c "$daemon" &) | (read daemon; cw reply 1 "$$ $daemon" --progress)
sleep 600
"""


def test_a_paused_seat_is_acked_as_such_and_boots_on_resume(team):
    team.up(["bob"])
    team.cw("pause", "bob")
    sent = team.bus.handoff("bob", "please")
    assert "paused" in team.reply(sent.id, "ack")
    assert {"name": "bob", "state": "paused"}.items() <= team.json("status")["seats"][0].items()
    assert team.wakes("bob") == []
    team.cw("resume", "bob")
    team.booted("bob")
    assert len(team.replies(sent.id, "ack")) == 1


@pytest.mark.parametrize("listener", ["running", "dead"])
def test_stop_ends_every_process_and_fails_what_was_read(team, listener):
    team.up({"bob": {"command": ["sh", "-c", STUBBORN]}})
    sent = team.bus.handoff("bob", "please")
    processes = [Process.of(int(pid)) for pid in team.reply(sent.id, "progress").split()]
    if listener == "dead":
        team.kill_listener()
    team.cw("stop", "bob")
    assert all(process.wait(5) for process in processes)
    assert "stopped by an operator" in team.reply(sent.id, "failure")
    assert team.state("bob") == "paused"


def test_stop_all_revokes_tokens_and_keeps_unread_mail_for_resume(team):
    team.up(["ann", "bob"])
    for seat in ("ann", "bob"):
        team.bus.handoff(seat, "please")
    ann, bob = team.booted("ann"), team.booted("bob")
    assert "Only an operator" in team.cw("pause", "bob", env=ann.env, status=1).stderr
    team.cw("stop", "--all")
    assert not ann.process.is_alive()
    assert "no longer holds" in team.cw("inbox", env=bob.unmarked_env, status=1).stderr
    team.cw("resume", "--all")
    assert [mail.body for mail in team.booted("bob").bus.inbox()] == ["please"]


def test_stop_ends_processes_even_with_the_database_down(embedded_team):
    team = embedded_team
    team.up(["bob"])
    team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    team.settle()
    EmbeddedPostgres(team.home).stop()
    assert "Ended 1 sessions" in team.cw("stop", "--all", status=4).stderr
    assert not bob.process.is_alive()


def test_down_ends_sessions_and_their_requests_go_on_at_the_next_up(embedded_team):
    team = embedded_team
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    bob.bus.inbox()
    running = [bob.process, team.listener, EmbeddedPostgres(team.home).process()]
    team.cw("down")
    assert not any(process.is_alive() for process in running)
    assert "was not up" in team.cw("down").stdout

    team.up()
    assert [mail.id for mail in team.booted("bob").bus.inbox()] == [sent.id]
    assert {"failed", "reminded"}.isdisjoint(team.events(sent.id))


@pytest.mark.slow
def test_drain_lets_a_session_finish_and_boots_no_other(team):
    team.up(["ann", "bob"])
    first = team.bus.handoff("ann", "please")
    ann = team.booted("ann")
    team.settle()
    down = team.start(BIN / "cw", "down", "--drain")
    assert "Waiting for ann" in down.stdout.readline()
    second = team.bus.handoff("bob", "please")
    assert "shutting down" in team.reply(second.id, "ack")
    ann.bus.reply(first.id, "finished")
    ann.exit()
    assert down.wait(60) == 0
    assert team.wakes("bob") == []
    eventually(lambda: not team.bus.listeners())
    team.up()
    team.booted("bob")


def test_drain_does_not_wait_for_a_lead_whose_worker_can_no_longer_boot(team):
    team.up(["lead", "worker"])
    sent = team.bus.handoff("lead", "get it done")
    lead = team.booted("lead")
    lead.bus.inbox()
    team.settle()
    down = team.start(BIN / "cw", "down", "--drain")
    assert "Waiting for lead" in down.stdout.readline()
    team.start(BIN / "cw", "handoff", "worker", "do it", "--wait", env=lead.env)
    assert down.wait(60) == 0
    assert team.bus.show(sent.id)[0].state == "open"


def test_down_with_the_database_down_still_keeps_the_requests(embedded_team):
    team = embedded_team
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please", remind_after=0.05)
    bob = team.booted("bob")
    team.reply(sent.id, "reminder")
    bob.bus.inbox()
    EmbeddedPostgres(team.home).stop()
    team.cw("down")
    team.up()
    assert team.booted("bob").bus.inbox()[0].id == sent.id


def test_stop_gets_past_a_session_that_holds_its_seat_in_a_transaction(team):
    script = (
        "import signal, wakebus\n"
        "with wakebus.Bus.connect() as bus, bus.transaction():\n"
        "    bus.reply(1, 'never committed'); open('holding', 'w'); signal.pause()"
    )
    team.up({"bob": {"command": [str(BIN / "python"), "-c", script]}})
    team.bus.handoff("bob", "please")
    eventually((team.project / "holding").exists)
    team.cw("stop", "--all")
    assert team.state("bob") == "paused"
    assert not any(process.is_alive() for process in team.session_processes())
