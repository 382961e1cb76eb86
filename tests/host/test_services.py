import os
import plistlib
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.console.scenes import ONLY_ACK
from tests.harness.programs import require_program
from tests.harness.team import PATIENCE, eventually
from tests.host.managed import main_process, under_stand_in_systemd
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.paths import Home
from wakebus.host.daemons import find_daemon
from wakebus.host.services import Installation
from wakebus.host.services.managers import Launchd, Systemd

AWKWARD = """50%h of $HOME ${USER} it's "é" \\n;"""
SECRET = "ghp_madeUpSecret000000000000"


@pytest.fixture
def managed(embedded_team):
    embedded_team.write(["bob"], supervisor={"canaries": ONLY_ACK})
    with under_stand_in_systemd(embedded_team) as team:
        yield team


def install(team, *options, **more):
    return team.cw("service", "install", "--manager", "systemd", *options, **more)


def save_installation(team):
    Installation("launchd", False, team.env | {"CW_CONFIG": str(team.config)}, {}).save(team.home)


@pytest.mark.parametrize("scheduled", [False, True])
def test_systemd_accepts_the_units_and_reads_paths_as_text(short_tmp, monkeypatch, scheduled):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(short_tmp))
    monkeypatch.setattr(sys, "executable", f"/opt/{AWKWARD}/python")
    manager = Systemd(Home(Path(f"/srv/{AWKWARD}/acme")), scheduled)
    files = manager.files()
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def verify(**variables):
        variables |= {"HOME": str(short_tmp), "XDG_RUNTIME_DIR": str(short_tmp)}
        argv = [require_program("systemd-analyze"), "--user", "verify", *files]
        return subprocess.run(argv, env=variables, capture_output=True, text=True, check=True)

    assert "wakebus" not in verify().stderr
    understood = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    listener = understood.partition("Unit wakebus-acme-listener.service")[2].partition("-> Unit")[0]
    command = listener.partition("-> ExecStart:")[2].partition("Command Line: ")[2].split("\n")[0]
    # It prints the command as a shell would need it.
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {command}"], text=True)
    assert words.split("\0")[3:-1] == manager.command("listener")
    for setting in ("KillMode: process", "WatchdogSec: 1min 30s", "Restart: always"):
        assert setting in listener
    assert ("OnCalendar=*:0/5" in "".join(files.values())) == scheduled


@pytest.mark.parametrize("scheduled", [False, True])
def test_launchd_agents_keep_sessions_and_paths(scheduled):
    home = Home(Path(f"/Users/<{AWKWARD}&/acme"))
    files = Launchd(home, scheduled).files()
    listener, monitor = (plistlib.loads(text.encode()) for text in files.values())
    assert [path.stem for path in files] == [listener["Label"], monitor["Label"]]
    assert listener["ProgramArguments"][-3:] == [str(home.path), "listener", "--watchdog=90"]
    assert listener["AbandonProcessGroup"]
    assert listener["KeepAlive"] is True
    assert monitor.get("StartInterval") == (300 if scheduled else None)
    assert ("--once" in monitor["ProgramArguments"]) == scheduled != ("KeepAlive" in monitor)


def test_up_and_down_go_through_the_units_and_sessions_outlive_a_restart(managed):
    team = managed
    team.up()
    request = team.bus.handoff("bob", "Go").id
    bob, postgres = team.booted("bob"), EmbeddedPostgres(team.home).process()

    variables = {"CW_GITHUB_TOKEN": SECRET, "MINE": AWKWARD, "SOME_API_KEY": "made-up"}
    said = install(team, "--env", "MINE", env=variables).stdout
    assert "will not get SOME_API_KEY" in said
    assert SECRET not in said + "".join(path.read_text() for path in team.units.iterdir())
    assert Installation.path(team.home).stat().st_mode & 0o077 == 0
    first = team.listener
    assert first == main_process(team, "listener")
    assert main_process(team, "monitor").is_alive()

    team.cw("up", "--restart")
    assert first != team.listener == main_process(team, "listener")
    assert psutil.Process(team.listener.pid).environ()["MINE"] == AWKWARD
    assert postgres.is_alive()
    bob.bus.reply(request, "Still here")
    bob.exit()
    assert "last words" in team.cw("logs", "bob").stdout

    install(team, "--scheduled")
    assert Installation.of(team.home).environment["CW_GITHUB_TOKEN"] == SECRET
    assert main_process(team, "monitor") is None
    team.cw("down")
    assert (team.folder / "user/calls").read_text().splitlines()[-2:] == [
        "disable --now wakebus-test-monitor.timer",
        "disable --now wakebus-test-listener.service",
    ]
    assert (team.listener, postgres.is_alive()) == (None, False)

    team.cw("up")
    assert team.listener == main_process(team, "listener")
    (team.units / "wakebus-test-monitor.timer").write_text("mine")
    assert "nothing was changed" in install(team, "--scheduled", status=1).stderr
    assert "Kept" in team.cw("service", "uninstall").stdout
    assert [path.read_text() for path in team.units.iterdir()] == ["mine"]
    assert team.listener
    assert main_process(team, "listener") is None


def test_without_a_service_manager_nothing_is_written_or_stopped(managed):
    (managed.folder / "programs/systemctl").write_text("#!/bin/sh\necho no bus >&2; exit 1\n")
    managed.up()
    listener = managed.listener
    assert "no bus" in install(managed, status=4).stderr
    assert not managed.units.exists()
    assert managed.listener == listener


def test_the_listener_tells_systemd_that_it_is_ready_and_alive(team):
    team.write(["bob"])
    save_installation(team)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(team.folder / "notify"))
        systemd.settimeout(PATIENCE)
        argv = Systemd(team.home, False).command("listener")
        child = team.start(*argv, env={"NOTIFY_SOCKET": address})
        assert systemd.recv(64) == b"READY=1"
        assert team.listener.pid == child.pid  # systemd hears the main process only
        child.send_signal(signal.SIGHUP)  # which probes at once
        assert systemd.recv(64) == b"WATCHDOG=1"
    child.terminate()
    assert child.wait(PATIENCE) == 0


def test_under_launchd_a_planned_stop_is_no_failure(team):
    team.write(["bob"])
    save_installation(team)
    guard = team.start(*Launchd(team.home, False).command("listener", "--watchdog=90"))
    eventually(team.bus.listeners)
    guard.terminate()
    assert guard.wait(PATIENCE) == 0
    assert team.sql("SELECT clean FROM wakebus.listener_run") == [(True,)]


def test_under_launchd_a_wedged_listener_is_ended_and_its_sessions_are_not(team):
    team.up(["bob"])
    team.cw("down")
    save_installation(team)
    team.bus.handoff("bob", "Go")
    guard = team.start(*Launchd(team.home, False).command("listener", "--watchdog=10"))
    bob = team.booted("bob")
    listener = team.listener
    os.kill(listener.pid, signal.SIGSTOP)
    assert guard.wait(PATIENCE) != 0  # which is what has launchd start it again
    assert (listener.is_alive(), bob.process.is_alive()) == (False, True)
    eventually(lambda: "most recent call first" in (team.home.logs / "listener.log").read_text())


def test_an_automatic_restart_does_not_apply_an_edit(team):
    team.up(["bob"])
    team.kill_listener()
    team.write({"bob": team.puppet(env={"EDITED": "yes"})})
    save_installation(team)
    team.start(*Systemd(team.home, False).command("listener"))
    team.bus.handoff("bob", "Go")
    assert "EDITED" not in team.booted("bob").env


def test_an_agent_gets_the_shells_environment_or_the_install_says_what_it_lacks(managed):
    team = managed
    plain = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "CLAUDE_CODE_USE_BEDROCK": "1"}
    lacking = {"SSH_AUTH_SOCK": str(team.folder), "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
    said = install(team, env=plain | lacking).stdout
    assert re.findall(r"will not get (\w+)", said) == sorted(lacking)
    assert "made-up-secret" not in said + Installation.path(team.home).read_text()
    team.bus.handoff("bob", "Go")
    given = team.booted("bob").env
    assert plain.items() <= given.items()
    assert not lacking.keys() & given.keys()
    said = team.cw("up").stdout
    assert "differs from this shell's in ANTHROPIC_BASE_URL, CLAUDE_CODE_USE_BEDROCK." in said


def test_a_service_stays_down_after_a_cw_down_that_could_not_reach_its_manager(managed):
    team, systemctl = managed, managed.folder / "programs/systemctl"
    install(team)
    working = systemctl.read_text()
    systemctl.write_text("#!/bin/sh\necho no bus >&2; exit 1\n")
    monitor = eventually(lambda: find_daemon(team.home, "monitor"))
    assert "still enabled" in team.cw("down").stderr
    assert (team.listener, monitor.is_alive()) == (None, False)
    restarted = team.start(*Systemd(team.home, False).command("listener"))
    unit = (team.units / "wakebus-test-listener.service").read_text()
    assert f"RestartPreventExitStatus={restarted.wait(PATIENCE)}\n" in unit

    systemctl.write_text(working)
    for record in (team.folder / "user").glob("*.pid"):
        record.unlink()  # a real manager would have noticed that they ended
    team.cw("up")
    assert team.listener == main_process(team, "listener")
