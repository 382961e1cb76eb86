"""A bus that a real install of the last release started, on an older Python, upgrades."""

import shutil
import subprocess

import pytest

from tests.console.scenes import ONLY_ACK
from tests.engines.colleague import Hold, answer
from tests.engines.seats import Agent
from tests.harness.installing import ROOT, Environment, copy_source
from tests.harness.programs import require_program
from tests.harness.team import eventually
from tests.host.managed import main_process, under_stand_in_systemd
from wakebus.base.code_version import code_version

RELEASED = ROOT / ".tools/released"  # from `make tools`


@pytest.mark.timeout(400)
def test_a_bus_with_sessions_services_and_git_hooks_upgrades(embedded_team):
    team = embedded_team
    team.rehearses = True  # the released code knows no setting that turns it off
    old_python = require_program("released-python", RELEASED)
    # A copy, since the upgrade deletes them, and the running Postgres's files with them.
    old_libraries = team.folder / "libraries"
    shutil.copytree(RELEASED / "libraries", old_libraries, symlinks=True)
    python = Environment(team.folder / "venv", old_python, old_libraries)
    python.install(shutil.copytree(RELEASED / "source", team.folder / "released"))
    team.program = python.bin / "cw"
    team.env["PATH"] = f"{python.bin}:/usr/local/bin:/usr/bin:/bin"

    def run(*argv):
        done = subprocess.run(argv, cwd=team.project, env=team.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def commit(message):
        run("git", "add", ".")
        return run(
            "git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", message
        )

    with under_stand_in_systemd(team), Agent(team, "claude") as agent:
        seats = {"builder": agent.settings, "bob": team.puppet()}
        team.write(seats, supervisor={"canaries": ONLY_ACK})
        run("git", "init")
        run("rfcgate", "init", "--protect", "/core/")
        run("rfcgate", "install")
        commit("Add the gate")
        team.cw("service", "install", "--manager", "systemd")
        assert all("wakebus.services" in unit.read_text() for unit in team.units.iterdir())

        hold = Hold()
        agent.script.work = lambda mail: [hold]
        to_engine = team.json("handoff", "builder", "the task")["id"]
        to_command = team.json("handoff", "bob", "please")["id"]
        bob = team.booted("bob")
        team.cw("inbox", env=bob.env)
        hold.wait()
        old_daemons = [main_process(team, daemon) for daemon in ("listener", "monitor")]

        shutil.rmtree(python.folder)
        shutil.rmtree(old_libraries)
        Environment(python.folder).install(copy_source(team.folder / "source"))
        agent.script.work = lambda mail: [answer(mail)] if mail.kind == "request" else []
        team.cw("rehearse", "runner: an engine is booted")
        assert "Restarting Postgres" in team.cw("up", "--force").stdout
        hold.release()

        assert team.reply(to_engine, "answer") == "did the task"
        first = (
            "SELECT running, exit_status FROM wakebus.session WHERE seat = 'builder' ORDER BY id"
        )
        assert team.sql(first)[0] == (False, None)  # interrupted
        assert bob.process.is_alive()
        team.cw("reply", to_command, "done", env=bob.env)
        assert team.replies(to_command, "answer") == ["done"]
        assert team.replies(to_engine, "failure") == []

        assert not any(daemon.is_alive() for daemon in old_daemons)
        assert team.listener == main_process(team, "listener")
        newest_run = "SELECT code ->> 'digest' FROM wakebus.listener_run ORDER BY id DESC LIMIT 1"
        assert team.sql(newest_run) == [(code_version()["digest"],)]
        eventually(lambda: team.cw("status", status=None).returncode == 0)
        assert main_process(team, "monitor").is_alive()
        assert not any("wakebus.services" in unit.read_text() for unit in team.units.iterdir())
        assert "Kept" not in team.cw("service", "uninstall").stdout

        (team.project / "core").mkdir()
        (team.project / "core/code.py").write_text("")
        assert "not armed" in commit("Change protected code")
