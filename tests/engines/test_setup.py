"""What `cw init` writes and `cw doctor` finds about engines."""

import json
import os
from pathlib import Path

import pytest

from tests.engines import homes
from tests.engines.colleague import Hold
from tests.harness.repository import Repository
from wakebus.config.reading import read_config
from wakebus.config.settings import Seat
from wakebus.engines import load, names
from wakebus.engines.diagnosis import check_round_trip, diagnose


@pytest.fixture(autouse=True)
def emptied_environment(monkeypatch):
    """These functions run engines with the caller's variables."""
    for name in set(os.environ) - {"PATH", "CI", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)


def program(folder, name, script):
    homes.write(folder / name, f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o700)
    return {"PATH": str(folder)}


def test_init_writes_a_seat_with_editing_rights_for_each_installed_engine(team):
    for name in names():
        path = program(team.folder / "bin", name, "exit 1")
    team.cw("init", env=path)
    seats = read_config(team.config).seats
    for name in names():
        editing = load(name).editing
        assert seats[name].engine == name
        assert list(seats[name].args) == editing.get("args", [])
        assert seats[name].env == editing.get("env", {})


def test_init_asks_for_worktrees_only_where_cw_up_would_accept_them(team):
    path = program(team.folder / "bin", "codex", "exit 1")["PATH"] + os.pathsep + os.defpath
    repository = Repository(team.project, team.env, files={})
    for has_commit in (False, True):
        team.cw("init", env={"PATH": path})
        assert read_config(team.config).seats["codex"].worktree is has_commit
        repository.commit({"file": str(has_commit)})
        team.config.unlink()


def test_init_leaves_a_missing_engine_as_a_comment(team):
    team.cw("init", env=program(team.folder / "bin", "codex", "exit 1"))
    assert set(read_config(team.config).seats) == {"operator", "echo", "codex"}
    assert "#   args: [--permission-mode, acceptEdits]" in team.config.read_text()


@pytest.mark.parametrize("name", names())
@pytest.mark.every_engine
def test_the_pinned_engine_is_found_at_its_tested_version(tmp_path, name):
    homes.require_engine(name)
    engine = load(name)
    pins = json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"]
    assert pins[engine.package] == engine.tested_version
    env = homes.environment(name, tmp_path, tmp_path, homes.NOWHERE) | {"ANTHROPIC_API_KEY": ""}
    [finding] = diagnose("builder", Seat(engine=name, env=env))
    assert finding.level == "ok"
    assert f"builder: {name} {engine.tested_version} at {homes.INSTALLED}" in finding.message


@pytest.mark.parametrize(
    ("script", "level", "words"),
    [
        (None, "error", "not on the seat's PATH"),
        ("echo no node >&2; exit 1", "error", "no node"),
        ("echo 0.99.0", "warning", "older than"),
    ],
)
def test_a_missing_broken_or_old_program_comes_with_its_fix(tmp_path, script, level, words):
    env = program(tmp_path, "codex", script) if script else {"PATH": str(tmp_path)}
    [finding] = diagnose("builder", Seat(engine="codex", env=env))
    assert (finding.level, finding.fix) == (level, "npm install -g @openai/codex")
    assert words in finding.message


def test_a_key_that_would_be_billed_is_named_but_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", homes.KEY)
    env = program(tmp_path, "claude", "echo 99.0.0")
    _, billing = diagnose("builder", Seat(engine="claude", env=env))
    assert billing.level == "warning"
    assert "ANTHROPIC_API_KEY is set" in billing.message
    assert homes.KEY not in str(billing)
    assert len(diagnose("builder", Seat(engine="claude", env=env | {"ANTHROPIC_API_KEY": ""}))) == 1


def test_the_round_trip_is_a_real_request_which_is_cancelled_if_unanswered(team, hire, monkeypatch):
    monkeypatch.setenv("CW_DATABASE_URL", team.url)
    agent = hire("reasonix").up()
    _, trip = diagnose("builder", Seat(engine="reasonix", env=agent.env), round_trip=True)
    assert trip.level == "ok"
    assert agent.model.requests[-1].mentions("A check by `cw doctor`")

    agent.script.work = lambda mail: [Hold()]
    assert check_round_trip("builder", timeout=0.2).level == "error"
    assert not team.sql("SELECT 1 FROM wakebus.agent_org_handoff WHERE is_open")


def test_reasonix_2_is_an_error_whose_fix_names_the_version(tmp_path):
    env = program(tmp_path, "reasonix", "echo reasonix v2.61.0")
    [finding] = diagnose("builder", Seat(engine="reasonix", env=env))
    assert (finding.level, finding.fix) == ("error", "npm install -g reasonix@1.38.11")
    assert "cannot drive reasonix 2 or later" in finding.message


def test_reasonix_2_is_given_no_turn(team):
    turns = team.folder / "turns"
    script = f'[ "$1" = --version ] && echo reasonix v2.61.0 || echo "$@" >{turns}'
    env = program(team.folder / "bin", "reasonix", script)
    team.up({"builder": {"engine": "reasonix", "approvals": False, "env": env}})
    request = team.bus.handoff("builder", "please").id
    assert "npm install -g reasonix@1.38.11" in team.reply(request, "report")
    assert not turns.exists()
