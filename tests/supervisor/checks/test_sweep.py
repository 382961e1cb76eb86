"""The sweep, run in this process against a real bus. Time passes by moving rows into the past."""

import os
import signal
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.harness.team import eventually
from wakebus.config.supervisor import Beacon
from wakebus.home.location import load_config
from wakebus.supervisor.checks.heartbeat import check_database
from wakebus.supervisor.checks.listener_process import describe_staleness
from wakebus.supervisor.checks.sweep import sweep
from wakebus.supervisor.checks.sweep.beacons import judge_beacons
from wakebus.supervisor.context import Context

HOUR = timedelta(hours=1)


@pytest.fixture
def titles(watched, monkeypatch):
    team = watched.team
    watched.seats |= {name: team.puppet() for name in ("builder", "tester")}
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])

    def run_sweep(awake_for="1 day"):
        team.sql("UPDATE wakebus.host SET awake_since = now() - %s::interval", awake_for)
        return [problem.title for problem in sweep(Context(*load_config(team.config))).problems]

    return run_sweep


def age(team, table, interval, *columns):
    changes = ", ".join(f"{column} = now() - interval '{interval}'" for column in columns)
    team.sql(f"UPDATE wakebus.{table} SET {changes}")


def test_mail_is_stuck_after_15_minutes_unless_its_seat_is_paused(watched, titles):
    team = watched.up().team
    team.cw("pause", "tester")
    for seat in ("builder", "tester"):
        team.bus.handoff(seat, "a secret plan")
    team.booted("builder")
    age(team, "session", "1 hour", "started_at")
    age(team, "agent_org_handoff", "14 minutes", "created_at")
    assert titles() == []
    age(team, "agent_org_handoff", "16 minutes", "created_at")
    assert titles() == ["Mail is stuck unread: builder on alpha"]
    assert titles(awake_for="14 minutes") == []

    watched.only().cycle(0)
    titles()
    watched.cycle(1)
    assert "secret" not in watched.github.of_kind("incident")[0].body


def test_a_request_is_stuck_in_a_silent_session_unless_that_is_waiting(watched, titles):
    team = watched.up().team
    team.cw("pause", "tester")
    team.bus.handoff("builder", "Build")
    builder = team.booted("builder")
    builder.bus.inbox()
    age(team, "session", "119 minutes", "active_at")
    assert titles() == []
    age(team, "session", "121 minutes", "active_at")
    assert titles() == ["A request is stuck in a silent session: builder on alpha"]
    builder.bus.handoff("tester", "Test")
    age(team, "session", "121 minutes", "active_at")
    assert titles() == []


def test_a_wait_excuses_only_the_request_that_it_serves(watched, titles):
    team = watched.up().team
    team.bus.handoff("builder", "First")
    builder = team.booted("builder")
    builder.bus.inbox()
    builder.bus.handoff("operator", "A question about the first")
    team.bus.handoff("builder", "Second")
    builder.bus.inbox()
    age(team, "session", "121 minutes", "active_at")
    assert titles() == ["A request is stuck in a silent session: builder on alpha"]


def test_mail_is_not_stuck_while_it_waits_for_a_vendors_limit(watched, titles):
    watched.supervisor["sweep"] = {"late_after": "4s"}
    team = watched.up().team
    team.bus.handoff("builder", "Build")
    builder = team.booted("builder")
    builder.bus.session.report(failure="at the usage limit", retry_at=datetime.now(UTC) + HOUR)
    builder.exit(1)
    age(team, "agent_org_handoff", "1 hour", "created_at", "read_at")
    assert titles() == []
    team.sql("UPDATE wakebus.seat SET retry_at = now() - interval '16m' WHERE at_usage_limit")
    stuck = ["Mail is stuck unread: builder on alpha", "A retry is overdue: builder on alpha"]
    assert titles() == stuck
    assert watched.only().cycle(1) == stuck[1:]


def test_stale_heartbeats(watched, titles):
    team = watched.up().team
    team.bus.handoff("builder", "Build")
    team.booted("builder")
    team.sql("ALTER FUNCTION wakebus.heartbeat RENAME TO lost")
    team.sql("UPDATE wakebus.bus SET installed = '{}'")  # or the renaming would be reported too
    age(team, "session", "1 hour", "heartbeat_at")
    assert titles() == ["No heartbeat from the session: builder on alpha"]
    age(team, "host", "1 hour", "heartbeat_at")
    assert titles() == ["The listener on alpha is frozen: its heartbeat has stopped"]


def test_parked_and_limited_seats(watched, titles):
    team = watched.team
    watched.seats["broken"] = {"command": ["false"]}
    watched.seats["builder"]["wake_limit"] = "1/1h"
    watched.up()
    for seat in ("broken", "builder"):
        team.bus.handoff(seat, "Go")
    eventually(lambda: team.state("broken") == "parked")
    assert titles() == [
        "At the wake limit: builder on alpha",
        "Parked after failing to start: broken on alpha",
    ]


def test_what_an_engine_said_is_not_published(watched):
    team = watched.only().team
    watched.seats["builder"] = team.puppet()
    watched.up().team.bus.handoff("builder", "the secret plan")
    team.sql("UPDATE wakebus.seat SET tries = 9 WHERE name = 'builder'")
    builder = team.booted("builder")
    builder.bus.session.report(failure="cannot do the secret plan")
    builder.exit()
    assert watched.cycle(1) == ["Parked after failing to start: builder on alpha"]
    assert "secret" not in watched.github.of_kind("incident")[0].body


def test_an_expected_beacon_that_never_came_or_is_late(watched, titles):
    team = watched.only().team
    watched.supervisor["beacons"] = {"backup": {"every": "1h"}}
    watched.up()
    assert titles() == []
    with Context(*load_config(team.config)).store.edit() as state:
        state.expected_since["backup"] -= 2 * HOUR
    assert watched.cycle(1) == ["The beacon backup never came"]
    team.cw("beacon", "send", "backup")
    assert watched.cycle(0) == []
    age(team, "beacon", "66 minutes", "sent_at")
    assert titles() == ["The beacon backup is late"]


@pytest.mark.parametrize(
    ("minutes", "awake", "is_late"), [(65, 99, False), (66, 99, True), (900, 5, False)]
)
def test_a_beacons_grace(minutes, awake, is_late):
    now, ages = datetime(2030, 1, 1, tzinfo=UTC), {"a": timedelta(minutes=minutes)}
    found = judge_beacons({"a": Beacon(HOUR)}, ages, {"a": now}, timedelta(minutes=awake), now)
    assert any(found) is is_late


def test_a_timer_that_never_fires_is_one_incident_until_it_does(watched):
    watched.supervisor["sweep"] = {"late_after": "2s"}
    del watched.seats["operator"]["notify"]  # The end of a page would make the listener look.
    team = watched.only().up().team
    request = team.bus.handoff("operator", "a secret plan").id
    assert watched.cycle(0) == []
    # No doorbell rings for this, so the listener does not know of it.
    team.sql("UPDATE wakebus.agent_org_handoff SET wake_at = now() - interval '1m' WHERE is_open")
    assert watched.cycle(1) == ["A timer is overdue: operator on alpha"]
    assert f"operator: cw show {request}" in watched.github.of_kind("incident")[0].body
    team.cw("up", "--restart", "--no-monitor")
    assert watched.cycle(0) == []


def test_mail_that_a_listener_is_about_to_act_on_is_no_alarm(watched, titles):
    team = watched.up().team
    team.cw("pause", "builder")
    team.bus.handoff("builder", "Build")
    age(team, "agent_org_handoff", "5 minutes", "created_at")
    listener = team.listener.pid
    os.kill(listener, signal.SIGSTOP)
    team.cw("resume", "builder")
    threading.Timer(1, os.kill, [listener, signal.SIGCONT]).start()
    assert titles() == []


def test_sql_from_other_code_even_if_the_sweeps_own_is_missing(watched, titles):
    team = watched.up().team
    team.sql("UPDATE wakebus.bus SET functions_digest = 'old'")
    team.sql("DROP FUNCTION wakebus.look_for_late_work")
    assert titles() == ["The SQL in the database is not the installed SQL"]
    team.cw("db", "migrate")
    assert titles() == []
    team.sql(
        "CREATE OR REPLACE FUNCTION wakebus.step_size() RETURNS integer LANGUAGE sql"
        " IMMUTABLE AS 'SELECT 5'"
    )
    assert titles() == ["The bus's SQL was altered in the database: step_size"]


def test_connections_that_are_running_out(watched, titles):
    team = watched.up().team
    [(name, used)] = team.sql(
        "SELECT datname, numbackends FROM pg_stat_database WHERE datname = current_database()"
    )
    with ExitStack() as clients:
        team.sql(f'ALTER DATABASE "{name}" CONNECTION LIMIT {used + 32}')
        assert titles() == []
        while len(team.sql("SELECT 1 FROM pg_stat_activity WHERE datname = %s", name)) < used + 30:
            clients.enter_context(team.connection())
        assert titles() == ["The database is running out of connections"]


@pytest.mark.parametrize(
    ("free", "total", "is_full"), [(0.5, 100, True), (2, 100, False), (0.5, 1, False)]
)
def test_a_disk_that_is_nearly_full(watched, titles, monkeypatch, free, total, is_full):
    team = watched.up().team
    usage = SimpleNamespace(free=int(free * 1e9), total=total * 1e9)
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage)
    check_database(Context(*load_config(team.config)), resident=False)
    assert any("is nearly full" in title for title in titles()) is is_full


def test_jobs_that_failed_or_have_no_worker(watched, titles):
    watched.supervisor["sweep"] = {"late_after": "2s"}
    team = watched.up().team
    team.bus.enqueue("builds", "a secret plan")
    assert titles() == []
    age(team, "job", "2 minutes", "run_at")
    assert titles() == ["Jobs wait with no worker: builds"]
    team.sql("UPDATE wakebus.job SET run_at = NULL")
    assert titles() == ["Jobs have failed: builds"]


def test_a_package_that_was_upgraded_under_the_listener():
    loaded = {"release": "1.0", "digest": "a", "checkout": None, "commit": None}
    assert describe_staleness(loaded, loaded) is None
    said = describe_staleness(loaded, loaded | {"release": "1.1", "digest": "b"})
    assert said == "is running 1.0, older than what is installed (1.1)"
