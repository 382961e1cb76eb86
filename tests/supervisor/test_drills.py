"""Each fault is injected from outside, and must be one incident that names it and then closes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading

import pytest

from tests.harness.cluster import crash
from tests.harness.team import eventually
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.location import applied_config
from wakebus.supervisor.checks import heartbeat
from wakebus.supervisor.context import Context

from .fake_github import WORKFLOW_TOKEN
from .watched import Watched

WAKE_CANARIES = ("ack", "boot", "reminder", "reclaim")


def drill(watched, title, repair, **graces):
    assert watched.cycle(1, **graces) == [title]
    assert watched.issues() == [(f"[test] {title}", "open")]
    failing = {name for name, status in watched.statuses().items() if status == "failing"}

    repair()
    assert watched.cycle(0) == []
    assert [state for _, state in watched.issues()] == ["closed"]
    opened, closed = watched.pages()
    assert opened.startswith(f"[test] {title}\n")
    assert closed.startswith(f"[test] Resolved: {title}\n")
    return {name.partition(":")[0] for name in failing}


def migrate(watched):
    return lambda: watched.team.cw("db", "migrate")


def test_the_ack_query_fails_while_the_listener_looks_fine(watched):
    watched.up().sabotage("agent_org_handoff", "BEFORE INSERT", "NEW.kind = 'ack'")
    listener = watched.team.listener
    title = "The listener on alpha does not acknowledge requests"
    failing = drill(watched, title, migrate(watched), **dict.fromkeys(WAKE_CANARIES, "500ms"))
    assert failing == set(WAKE_CANARIES)
    assert watched.team.listener == listener
    assert [alert.partition("\n")[0] for alert in watched.alerts()] == [
        f"[test] {title}",
        f"[test] Resolved: {title}",
    ]


def test_reminders_stop(watched):
    watched.only("ack", "reminder").up()
    watched.sabotage("agent_org_handoff", "BEFORE INSERT", "NEW.kind = 'reminder'", "NULL")
    title = "Reminders are not sent exactly once on alpha"
    assert drill(watched, title, migrate(watched), reminder="5s") == {"reminder"}


def test_reminders_come_twice(watched):
    watched.only("reminder").up().sabotage(
        "agent_org_handoff",
        "AFTER INSERT",
        "NEW.kind = 'reminder' AND NOT NEW.quiet AND NEW.body <> 'again'",
        "PERFORM wakebus.tell(NEW.recipient, 'reminder', NEW.reply_to, 'again')",
    )
    assert "2 reminders came" in watched.team.cw("canary", "reminder", status=1).stdout


def test_the_lease_can_never_be_taken(watched):
    watched.up().sabotage("session", "BEFORE INSERT", "true")
    graces = dict.fromkeys(("boot", "reminder", "reclaim"), "2s")
    title = "Nothing boots on alpha: no lease is taken"
    assert drill(watched, title, migrate(watched), **graces) == set(graces)


@pytest.mark.slow
def test_a_session_that_died_unwatched_is_not_reclaimed(watched):
    watched.only("reclaim").up()
    unknown_ending = "NEW.ended_at IS NOT NULL AND NEW.exit_status IS NULL"
    watched.sabotage("session", "BEFORE UPDATE", unknown_ending, "NULL")
    title = "Dead sessions keep their leases on alpha"
    assert drill(watched, title, migrate(watched), reclaim="4s") == {"reclaim"}


def test_a_dead_sessions_lease_is_not_reclaimed(watched):
    watched.only("boot", "reclaim").up()
    watched.sabotage("session", "BEFORE UPDATE", "NEW.exit_status = -9", "NULL")
    title = "Dead sessions keep their leases on alpha"
    assert drill(watched, title, migrate(watched), reclaim="5s") == {"reclaim"}


def test_stale_code(team, github, code, short_tmp):
    checkout = shutil.copytree(code, short_tmp / "checkout")

    def commit():
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in ("init", "add wakebus/listener/loop.py", "commit --allow-empty -m change"):
            subprocess.run([*git, *command.split()], env=team.env, check=True, capture_output=True)

    commit()
    watched = Watched(team, github, checkout).only().up()
    commit()
    assert watched.cycle(0) == []
    with (checkout / "wakebus/listener/loop.py").open("a") as source:
        source.write("# changed\n")
    commit()
    assert drill(watched, "The listener on alpha is running 2 commits behind", team.up) == {"sweep"}


def test_a_checkout_behind_its_upstream(team, github, code, short_tmp):
    checkout = shutil.copytree(code, short_tmp / "checkout")

    def git(*commands):
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in commands:
            subprocess.run([*git, *command.split()], env=team.env, check=True, capture_output=True)

    commit = "commit --allow-empty -m change"
    git("init", commit, commit, commit, "branch upstream", "branch -u upstream", "reset HEAD~2")
    watched = Watched(team, github, checkout).only().up()
    title = "The checkout of wakebus on alpha is 2 commits behind its upstream"
    assert drill(watched, title, lambda: git("merge upstream")) == {"sweep"}


def test_old_code_in_the_supervisor_and_the_dashboard(team, github, code, short_tmp):
    checkout = shutil.copytree(code, short_tmp / "checkout")
    watched = Watched(team, github, checkout).only()
    watched.supervisor["sweep"] = {"every": "500ms"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    watched.settings["dashboard"] = {"url": "https://studio.example", "port": port}
    watched.write()
    team.cw("up")
    eventually(lambda: len(list(team.home.path.glob("loaded/*.json"))) == 2)
    with (checkout / "wakebus/supervisor/plan.py").open("a") as source:
        source.write("# changed\n")
    [page] = eventually(watched.pages)
    assert page.startswith("[test] Old code is running on alpha: the dashboard and the supervisor")
    assert "Restarting the supervisor" in team.cw("up").stdout
    eventually(lambda: not watched.view().incidents)


def test_a_silent_exit_with_a_non_zero_status(watched):
    watched.write()
    program = (
        "import os, signal, wakebus.cli;"
        "signal.signal(signal.SIGUSR1, lambda *_: os._exit(3)); wakebus.cli.main()"
    )
    listener = watched.team.start(sys.executable, "-c", program, "listen")
    assert "listening as alpha" in listener.stderr.readline()
    listener.send_signal(signal.SIGUSR1)
    assert listener.wait() == 3
    graces = dict.fromkeys(WAKE_CANARIES, "100ms")
    assert "sweep" in drill(watched, "The listener on alpha exited uncleanly", watched.up, **graces)


def test_a_kill_is_noticed_after_a_restart_and_a_clean_restart_is_not(watched):
    watched.only().up().team.cw("up", "--restart", "--no-monitor")
    assert watched.cycle(0) == []
    watched.team.kill_listener()
    watched.up()
    drill(watched, "The listener on alpha exited uncleanly, and has been restarted", lambda: None)


def test_a_frozen_listener(watched):
    pid = watched.up().team.listener.pid
    os.kill(pid, signal.SIGSTOP)
    graces = dict.fromkeys(WAKE_CANARIES, "100ms")
    title = "The listener on alpha is frozen"
    failing = drill(watched, title, lambda: os.kill(pid, signal.SIGCONT), **graces)
    assert failing == {"sweep", *WAKE_CANARIES}


@pytest.mark.parametrize(
    ("statement", "trouble"),
    [
        ("DROP TRIGGER agent_org_bus ON wakebus.agent_org_handoff", "missing"),
        ("ALTER TABLE wakebus.agent_org_handoff DISABLE TRIGGER agent_org_bus", "disabled"),
    ],
)
def test_the_trigger_is_gone(watched, statement, trouble):
    watched.only("ack", "boot").up().team.sql(statement)
    title = f"The trigger agent_org_bus is {trouble}"
    assert {"sweep", "ack"} <= drill(watched, title, migrate(watched), ack="200ms", boot="200ms")


def test_an_altered_function_is_named_as_the_cause(watched):
    watched.only("claim").up().team.sql("ALTER FUNCTION wakebus.claim_jobs RENAME TO lost")
    title = "The bus's SQL was altered in the database: claim_jobs"
    assert drill(watched, title, migrate(watched), claim="500ms") == {"sweep", "claim"}


def test_claiming_is_broken(watched):
    watched.only("ack", "claim").up().sabotage("worker", "BEFORE UPDATE", "NEW.ids IS NOT NULL")
    title = "Jobs are not claimed exactly once and completed"
    assert drill(watched, title, migrate(watched), claim="500ms") == {"claim"}


def test_postgres_is_down(embedded_team, github, code):
    watched = Watched(embedded_team, github, code).up()
    assert watched.cycle(0) == []
    postgres = EmbeddedPostgres(embedded_team.home)
    postgres.stop()
    assert drill(watched, "The database is unreachable", postgres.start) == {"database"}
    [alert] = watched.alerts()
    assert "Resolved: The database is unreachable" in alert


def test_a_crash_of_the_embedded_postgres_is_reported_once(
    embedded_team, github, code, monkeypatch
):
    monkeypatch.setenv("CW_HOME", embedded_team.env["CW_HOME"])
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    watched = Watched(team, github, code).only().up()
    assert watched.cycle(0) == []
    # The listener is held back, so that the supervisor is sure to find the database away.
    listener = team.listener.pid
    os.kill(listener, signal.SIGSTOP)
    crash(postgres)
    context = Context(*applied_config(team.config))
    threading.Timer(heartbeat.RETRY_AFTER + 1, os.kill, [listener, signal.SIGCONT]).start()
    assert heartbeat.check_database(context, resident=False).status == "ok"

    eventually(watched.pages)
    assert watched.cycle(0) == []
    assert len(watched.pages()) == 1
    assert (watched.issues(), len(watched.alerts())) == ([], 1)
    assert "Postgres stopped unexpectedly" in watched.alerts()[0]


def test_the_whole_host_is_gone(watched, short_tmp):
    team, github = watched.only().up().team, watched.github
    monitor = team.start("cw", "monitor")
    eventually(lambda: github.of_kind("beacon"))

    def cloud_check(*options, status):
        env = github.environ(WORKFLOW_TOKEN) | {"CW_HOME": "/nonexistent"}
        team.cw("beacon", "check", *options, status=status, env=env, cwd=short_tmp)
        return [issue.state for issue in github.of_kind("outage")]

    assert cloud_check(status=0) == []
    monitor.kill()
    monitor.wait()
    assert cloud_check("--max-age", "1ms", status=1) == ["open"]
    assert cloud_check("--max-age", "1ms", status=1) == ["open"]
    assert "The supervisor has been silent since" in github.of_kind("outage")[0].title
    watched.cycle(0)
    assert cloud_check(status=0) == ["closed"]


def test_postgres_is_frozen(embedded_team, github, code):
    watched = Watched(embedded_team, github, code).only("ack").up()
    pid = EmbeddedPostgres(embedded_team.home).process().pid
    os.kill(pid, signal.SIGSTOP)
    try:
        drill(watched, "The database is unreachable", lambda: os.kill(pid, signal.SIGCONT))
    finally:
        os.kill(pid, signal.SIGCONT)
