"""Work that a reboot or a power cut interrupted goes on."""

import os
import signal

import pytest

from tests.harness.cluster import crash
from tests.harness.team import PATIENCE
from wakebus.db.embedded import EmbeddedPostgres


def at_work_after_a_reminder(team):
    """If this session counted as exited, its request would fail."""
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please", remind_after=0.05)
    bob = team.booted("bob")
    team.reply(sent.id, "reminder")
    bob.bus.inbox()
    team.settle()
    return sent, bob


def assert_it_goes_on(team, sent):
    team.up()
    bob = team.booted("bob")
    assert sent.id in [mail.id for mail in bob.bus.inbox()]
    assert team.sql("SELECT exit_status FROM wakebus.session WHERE NOT running") == [(None,)]
    assert team.replies(sent.id, "failure") == []


def test_after_a_power_cut(embedded_team):
    team = embedded_team
    sent, bob = at_work_after_a_reminder(team)
    team.kill_listener()
    crash(EmbeddedPostgres(team.home))
    bob.kill()
    assert_it_goes_on(team, sent)


def test_after_a_reboot_that_stopped_the_listener_first(team):
    sent, bob = at_work_after_a_reminder(team)
    team.kill_listener(signal.SIGTERM)
    bob.kill()
    team.home.clean_stop.write_text("another:0.01")  # as the run before a reboot wrote it
    assert_it_goes_on(team, sent)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_after_a_shutdown_that_signalled_every_process_at_once(team, how):
    sent, bob = at_work_after_a_reminder(team)
    listener = team.listener
    os.kill(listener.pid, signal.SIGSTOP)  # so that load cannot pull the two signals apart
    os.kill(bob.pid, how)
    assert bob.process.wait(PATIENCE)
    os.kill(listener.pid, signal.SIGTERM)
    team.kill_listener(signal.SIGCONT)
    assert_it_goes_on(team, sent)


def test_a_session_that_alone_is_terminated_has_crashed(team):
    sent, bob = at_work_after_a_reminder(team)
    os.kill(bob.pid, signal.SIGTERM)
    assert "signal 15" in team.reply(sent.id, "failure")
