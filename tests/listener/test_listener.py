"""The listener's own life: restarts, lost connections and a changed file."""

import os
import signal

import pytest

from tests.harness.team import BIN, eventually
from wakebus import Refused


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_live_session_is_adopted_after_a_restart(team, how):
    team.up(["bob"])
    first = team.bus.handoff("bob", "one")
    bob = team.booted("bob")
    team.settle()
    team.kill_listener(how)
    team.up()
    second = team.bus.handoff("bob", "two")
    team.settle()
    assert team.wakes("bob") == ["boot"]

    bob.bus.reply(first.id, "still here")
    bob.exit()
    assert [mail.id for mail in team.booted("bob").bus.inbox()] == [second.id]


def test_a_session_that_ended_while_the_listener_was_restarted_counts_as_exited(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    bob.bus.inbox()
    team.settle()
    team.kill_listener(signal.SIGTERM)
    bob.kill()
    team.up()
    [reminder] = team.booted("bob").bus.inbox()  # its unknown exit status counts as 0
    assert (reminder.kind, reminder.reply_to) == ("reminder", sent.id)


def test_a_stranger_with_a_dead_sessions_pid_is_neither_adopted_nor_killed(team):
    team.up(["bob"])
    team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    team.settle()
    team.kill_listener()
    bob.kill()
    stranger = team.start("sleep", "600", start_new_session=True)
    team.sql("UPDATE wakebus.session SET pid = %s", stranger.pid)
    team.up()
    team.booted("bob")
    assert stranger.poll() is None


def test_mail_sent_while_the_listener_was_down_is_picked_up(team):
    team.up(["bob"])
    team.kill_listener()
    eventually(lambda: not team.bus.listeners())
    assert "No listener is running" in team.cw("handoff", "bob", "please").stderr
    team.up()
    assert [mail.body for mail in team.booted("bob").bus.inbox()] == ["please"]


@pytest.mark.parametrize("connection", ["wakebus doorbell", "wakebus listener"])
def test_it_reconnects_by_itself(team, connection):
    team.up(["bob"])
    listener = team.listener
    cut = team.sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE application_name = %s AND datname = current_database()",
        connection,
    )
    assert cut == [(True,)]
    team.bus.handoff("bob", "please")
    team.booted("bob")
    assert team.listener == listener


def test_heartbeats_land_and_catch_mail_whose_doorbell_never_rang(team):
    team.write(["ann", "bob"])
    hurried = "from wakebus.listener import loop; loop.HEARTBEAT_EVERY = 0.2"
    team.start(BIN / "python", "-c", f"{hurried}; from wakebus.cli import main; main()", "listen")
    eventually(team.bus.listeners)
    team.bus.handoff("ann", "please")
    team.booted("ann")
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.session WHERE heartbeat_at > started_at"))

    team.sql("ALTER TABLE wakebus.agent_org_handoff DISABLE TRIGGER agent_org_bus")
    team.bus.handoff("bob", "no doorbell")
    assert team.booted("bob").bus.inbox()[0].body == "no doorbell"


def test_one_seat_whose_step_raises_blocks_no_other(team):
    team.up(["ann", "bob"])
    team.sql(
        "ALTER TABLE wakebus.agent_org_handoff ADD CONSTRAINT jam CHECK (body <> 'x' OR NOT seen)"
    )
    with team.bus.transaction():
        team.bus.handoff("ann", "x")
        team.bus.handoff("bob", "please")
    team.booted("bob")
    team.sql("ALTER TABLE wakebus.agent_org_handoff DROP CONSTRAINT jam")
    team.booted("ann")


def test_a_second_listener_is_refused(team):
    team.up(["bob"])
    assert "already running" in team.cw("listen", status=1).stderr


def test_up_applies_a_changed_file_and_says_what_changed(team):
    team.up(["ann", "bob"])
    listener = team.listener
    owed = team.bus.handoff("ann", "please")
    ann = team.booted("ann")
    assert "nothing has changed" in team.up().stdout

    said = team.up({"bob": team.puppet(env={"A": "1"}), "cy": team.puppet()}, remind_after="9m")
    assert said.stdout.splitlines() == [
        "Retired the seat ann.",
        "Changed remind_after.",
        "Changed the seat bob: env.",
        "Added the seat cy.",
        "Applied the file.",
    ]
    assert team.listener == listener
    assert "retired" in team.reply(owed.id, "failure")
    assert ann.process.wait(30)
    with pytest.raises(Refused, match="retired"):
        team.bus.handoff("ann", "more")
    team.bus.handoff("bob", "please")
    assert team.booted("bob").env["A"] == "1"


def test_an_edited_file_counts_only_once_the_operator_says_so(team):
    team.up(["bob"])
    team.write({"bob": team.puppet(env={"EDITED": "yes"})})
    sent = team.bus.handoff("bob", "one")
    bob = team.booted("bob")
    assert "EDITED" not in bob.env
    assert "Only an operator" in team.cw("up", env=bob.env, status=1).stderr
    bob.bus.reply(sent.id, "done")
    bob.exit()

    os.kill(team.listener.pid, signal.SIGHUP)
    team.settle()
    team.bus.handoff("bob", "two")
    assert team.booted("bob").env["EDITED"] == "yes"


def test_a_broken_file_leaves_the_bus_and_its_brake_working(team):
    team.up(["bob"])
    team.config.write_text("seats: [oops")
    assert "line" in team.cw("up", status=2).stderr
    team.cw("handoff", "bob", "please")
    bob = team.booted("bob")
    team.cw("stop", "--all")
    assert not bob.process.is_alive()


def test_a_session_inherits_no_secret_of_the_owner_or_the_supervisor(team):
    team.env |= {"GITHUB_TOKEN": "made-up-1", "CW_GITHUB_TOKEN": "made-up-2", "KEPT": "yes"}
    team.env |= {"DATABASE_URL": team.url, "CW_DATABASE_URL": team.url}
    team.up(["bob"])
    team.bus.handoff("bob", "please")
    environment = team.booted("bob").env
    owner_login = team.url.split("@")[0]
    assert not [
        value for value in environment.values() if "made-up" in value or owner_login in value
    ]
    assert environment["KEPT"] == "yes"
