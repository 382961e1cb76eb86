"""Two hosts on one database. Alpha is a server, and beta may be a laptop."""

import os
import signal

import pytest

from tests.harness.team import eventually


@pytest.fixture
def alpha(watched):
    return watched.only("ack")


@pytest.fixture
def beta(alpha, beta):
    return beta.only("ack")


def set_betas(alpha, change):
    alpha.team.sql(f"UPDATE wakebus.host SET {change} WHERE name = 'beta'")


def test_one_supervisor_checks_every_host_and_the_other_stands_by(alpha, beta):
    alpha.up(), beta.up()
    assert alpha.cycle(0) == []
    assert {"ack:alpha", "ack:beta"} <= alpha.statuses().keys()

    os.kill(beta.team.listener.pid, signal.SIGSTOP)
    assert alpha.cycle(1, ack="1s") == ["The listener on beta does not acknowledge requests"]
    assert len(beta.cycle(1)) == 1
    assert beta.last["standing_by_for"] == "alpha"
    assert alpha.cycle(1, ack="1s") == ["The listener on beta is frozen"]
    assert alpha.issues() == [("[test] The listener on beta is frozen", "open")]
    assert len(alpha.pages()) == 1


def test_the_standby_takes_over_with_the_incidents_and_their_issues(alpha, beta):
    alpha.only().up(), beta.only().up()
    alpha.team.sql("DROP TRIGGER agent_org_bus ON wakebus.agent_org_handoff")
    alpha.cycle(1)
    beta.cycle(1)
    alpha.team.sql("UPDATE wakebus.supervision SET leads_until = now()")
    alpha.team.cw("db", "migrate")
    beta.cycle(1)
    assert beta.last["standing_by_for"] == "alpha"
    assert beta.cycle(0) == []
    assert [state for _, state in beta.issues()] == ["closed"]
    assert len(alpha.github.of_kind("beacon")) == 1


def test_a_silence_or_a_stop_on_another_host_is_honoured(alpha, beta):
    alpha.up().cycle(0)
    beta.up().team.cw("down")
    assert alpha.cycle(0) == []
    assert "ack:beta" not in alpha.statuses()

    beta.cycle(0)
    beta.team.cw("silence", "1h")
    os.kill(alpha.team.listener.pid, signal.SIGSTOP)
    assert alpha.cycle(0, ack="100ms") == []


def test_a_seat_that_was_moved_is_reported_until_its_new_host_declares_it(alpha, beta):
    alpha.seats["builder"] = alpha.team.puppet()
    alpha.only().up(), beta.only().up()
    alpha.team.cw("move", "builder", "beta")
    assert alpha.cycle(1) == ["Moved to a host that has not declared it: builder on beta"]
    beta.seats["builder"] = beta.team.puppet()
    beta.up()
    assert alpha.cycle(0) == []


def test_a_seat_on_a_host_that_never_ran_is_reported(alpha):
    alpha.seats["builder"] = alpha.team.puppet()
    alpha.only().up().team.cw("move", "builder", "btea", "--new-host")
    assert alpha.cycle(1) == ["Moved to a host that has not declared it: builder on btea"]


def test_retiring_a_host_closes_its_incidents(alpha, beta):
    alpha.up(), beta.up()
    beta.team.kill_listener()
    assert alpha.cycle(1, ack="2s") == [
        "The listener on beta is gone, or cannot reach the database"
    ]
    assert "cw host retire beta" in alpha.pages()[0]
    alpha.apply()
    alpha.team.sql("SELECT wakebus.retire_host(NULL, 'beta')")
    assert alpha.team.json("monitor", "--once", status=None)["incidents"] == []
    assert [state for _, state in alpha.issues()] == ["closed"]


def test_a_standby_that_dies_is_missed(alpha, beta):
    alpha.only().up().cycle(0)
    standby = beta.up().team.start("cw", "monitor")
    eventually(lambda: beta.view().standing_by_for)
    standby.kill()
    standby.wait()
    alpha.team.sql("UPDATE wakebus.supervisor SET heartbeat_at = now() - interval '1 hour'")
    set_betas(alpha, "awake_since = now() - interval '1 day'")
    assert alpha.cycle(1) == ["The supervisor on beta has no heartbeat"]


@pytest.mark.slow
def test_a_laptop_that_sleeps_is_no_outage_nor_is_its_waking(alpha, beta):
    beta.settings["sleeps"] = True
    beta.seats["builder"] = beta.team.puppet()
    alpha.up(), beta.up()
    os.kill(beta.team.listener.pid, signal.SIGSTOP)
    alpha.team.bus.handoff("builder", "For the morning")
    for _ in range(2):  # Its last heartbeat is still fresh.
        assert alpha.cycle(0, ack="500ms") == []
        assert alpha.statuses()["ack:beta"] == "skipped"

    night = "interval '8 hours'"
    set_betas(alpha, f"heartbeat_at = now() - {night}, awake_since = now() - 2 * {night}")
    alpha.team.sql(f"UPDATE wakebus.agent_org_handoff SET created_at = now() - {night}")
    assert alpha.cycle(0) == []

    set_betas(alpha, "heartbeat_at = now()")  # It has woken, but has done nothing else yet.
    assert alpha.cycle(0, ack="500ms") == []
    os.kill(beta.team.listener.pid, signal.SIGCONT)
    assert alpha.cycle(0) == []
    assert alpha.statuses()["ack:beta"] == "ok"
    assert (alpha.issues(), alpha.pages()) == ([], [])


def test_a_laptop_that_is_awake_and_wrong_is_caught(alpha):
    alpha.settings["sleeps"] = True
    alpha.up().sabotage("agent_org_handoff", "BEFORE INSERT", "NEW.kind = 'ack'")
    alpha.team.sql("UPDATE wakebus.host SET awake_since = now() - interval '1 hour'")
    assert alpha.cycle(0, ack="100ms") == []
    alpha.up()  # Applying the file lands a heartbeat, as 45 s would.
    assert alpha.cycle(1, ack="100ms") == ["The listener on alpha does not acknowledge requests"]
