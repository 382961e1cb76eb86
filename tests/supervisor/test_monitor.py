import threading
from collections import Counter
from datetime import timedelta

import pytest

from tests.harness.team import eventually
from wakebus.home.location import load_config
from wakebus.host.daemons import find_daemon
from wakebus.supervisor import monitor
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import BLIND, DATABASE, Result
from wakebus.supervisor.schedule import Check

from .watched import ECHO


def test_a_pass_runs_only_what_is_due(watched):
    team = watched.up().team
    for _ in range(2):
        assert "reclaim:alpha" in team.cw("monitor", "--once").stdout
    assert team.sql("SELECT count(*) FROM wakebus.canary_run") == [(5,)]


def test_an_edit_or_a_typo_changes_nothing_until_it_is_applied(watched):
    team = watched.only("ack").up().team
    watched.only().write()
    assert "ack:alpha" in team.cw("monitor", "--once", "--all").stdout
    team.config.write_text("name: test\nsupervizor: {}\n")
    assert "ack:alpha" in team.cw("monitor", "--once", "--all").stdout
    assert team.sql("SELECT count(*) FROM wakebus.canary_run") == [(2,)]


def test_a_hung_check_delays_neither_the_others_nor_their_alert(watched):
    team = watched.only("ack").up().team
    team.sql("DROP TRIGGER agent_org_bus ON wakebus.agent_org_handoff")
    with team.connection() as blocker, blocker.transaction():
        blocker.execute("LOCK wakebus.canary_seat")
        run = team.start("cw", "monitor", "--once")
        eventually(lambda: watched.issues() and watched.pages())
        assert run.poll() is None
        assert "ack:alpha" not in [check.name for check in watched.view().checks]


def test_checks_that_hang_or_crash_become_an_incident(watched, monkeypatch):
    watched.write()
    monkeypatch.setenv("CW_HOME", watched.team.env["CW_HOME"])
    context, released, often = Context(*load_config(watched.team.config)), threading.Event(), 0.01
    checks = [
        Check(DATABASE, lambda: Result("ok"), timedelta(seconds=often)),
        Check("hangs", lambda: released.wait() and Result("ok"), *[timedelta(seconds=often)] * 2),
        Check("crashes", lambda: 1 / 0, timedelta(seconds=often)),
    ]
    monkeypatch.setattr(monitor, "plan", lambda *_, **__: {check.name: check for check in checks})
    resident = monitor.Monitor(context, resident=True)
    thread = threading.Thread(target=resident.run)
    thread.start()
    try:
        eventually(lambda: all(map(context.store.read().is_failing, ("hangs", "crashes"))))
        [incident] = context.store.read().incidents
    finally:
        resident.stop()
        released.set()
        thread.join()
    assert incident.problem.key == BLIND
    assert "ZeroDivisionError" in incident.problem.detail
    assert "hangs: it has not finished" in incident.problem.detail


def test_cw_up_starts_a_supervisor_that_sees_a_fault_come_and_go(watched):
    team = watched.only().team
    watched.supervisor["sweep"] = {"every": "200ms"}
    watched.up(monitor=True)
    team.sql("DROP TRIGGER agent_org_bus ON wakebus.agent_org_handoff")
    eventually(lambda: watched.issues() and watched.pages())  # or one page would tell of both
    team.cw("db", "migrate")
    eventually(lambda: watched.issues()[0][1] == "closed" and len(watched.pages()) == 2)
    assert "Incident: The trigger" in (team.home.logs / "monitor.log").read_text()


@pytest.mark.slow
def test_no_false_alarm_in_hundreds_of_runs_under_traffic(watched):
    team = watched.team
    watched.seats["echo"] = ECHO
    watched.settings["wake_limit"] = "10000/1h"
    watched.supervisor["sweep"] = {"every": "50ms"}
    for name, canary in watched.canaries.items():
        canary["every"] = "30ms" if name in ("ack", "claim") else "2s"
    watched.up(monitor=True)

    while True:
        assert team.bus.ask("echo", "work", timeout=60).body == "done"
        runs = Counter(team.sql("SELECT canary, status FROM wakebus.canary_run"))
        if runs.total() >= 300 and len(runs) >= 5:
            break
        assert find_daemon(team.home, "monitor")
    assert {status for _, status in runs} == {"ok"}
    assert (watched.issues(), watched.pages(), watched.alerts()) == ([], [], [])
    assert {check.status for check in watched.view().checks} == {"ok"}
