"""A commit that is made in a session names its seat and task, and the project's hooks run on it."""

import subprocess

import pytest

from tests.harness.repository import Repository
from tests.harness.team import BIN
from tests.sessions.test_worktrees import Workshop, commit


@pytest.fixture
def shop(team):
    return Workshop(team)


@pytest.mark.parametrize("worktree", [True, False])
def test_it_names_the_seat_and_the_task_that_began_it_all(team, shop, worktree):
    config = (shop.app.folder / ".git/config").read_text()
    team.up({"lead": team.puppet(), "builder": shop.seat(worktree=worktree)})
    task = team.bus.handoff("lead", "a feature").id
    lead = team.booted("lead").bus
    lead.inbox()
    script = f"{commit('a')}; git commit -q --amend --no-edit; git rev-parse HEAD"
    made = lead.ask("builder", script, timeout=45).body.split()[0]
    assert shop.app.message(made) == f"Add a\n\nWakebus-Seat: builder\nWakebus-Task: {task}"
    assert shop.app.git("log", "-1", "--format=%an, %cn", made) == "builder, The Person"
    assert (shop.app.folder / ".git/config").read_text() == config
    assert not list((team.folder / "user").glob(".gitconfig"))
    assert shop.app.message(shop.app.commit({"b": ""}, "Mine")) == "Mine"


def test_every_way_to_commit_is_named_but_nothing_else(team, shop):
    app = shop.app
    app.git("switch", "--create", "side")
    picked = app.commit({"side": ""}, "Theirs")
    app.git("switch", "main")
    other = Repository(team.folder / "fixture", team.env)
    shop.up()
    new = "git commit -q --allow-empty"
    shown = "git log -1 --format=%B"
    named = "Wakebus-Seat: builder\nWakebus-Task: "
    assert named in shop.output(f"{new} --no-verify -m One; {shown}")
    assert named in shop.output(f"GIT_EDITOR='echo Two >' {new}; {shown}")
    assert f"Three\n\n{named}" in shop.output(f"printf Three | {new} -F -; {shown}")
    assert "empty commit message" in shop.run(f"GIT_EDITOR=true {new} -v")
    assert shop.output(f"git cherry-pick {picked} > /dev/null; {shown}") == "Theirs"
    assert shop.output(f"cd {other.folder}; {new} -m Test; {shown}") == "Test"


@pytest.mark.parametrize("hooks_path", [None, "tracked hooks"])
def test_the_projects_own_hooks_run(team, shop, hooks_path):
    app = shop.app
    app.add_hook("commit-msg", 'grep -q Ticket "$1" || { echo Name a ticket; exit 1; }')
    if hooks_path:
        (app.folder / hooks_path).mkdir()
        (app.folder / ".git/hooks/commit-msg").rename(app.folder / hooks_path / "commit-msg")
        app.commit({})
        app.git("config", "core.hooksPath", hooks_path)
    assert shop.up().run(commit("a")).startswith("Name a ticket [1]")
    assert "Commits on wakebus/builder" in shop.run("git commit -qm 'Ticket 1'")


def test_the_gate_judges_it(team, shop):
    app = shop.app

    def rfcgate(*arguments):
        subprocess.run([BIN / "rfcgate", *arguments], cwd=app.folder, env=team.env, check=True)

    rfcgate("init", "--protect", "/core/")
    for role in ("lead-architect", "co-founder"):
        key = team.folder / role
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        rfcgate("enroll", role, "--name", role, "--key", f"{key}.pub")
    rfcgate("install")
    app.commit({}, "Arm the gate")
    shop.up()
    for options in ("", "--no-verify"):
        refused = shop.run(f"mkdir -p core; touch core/a; git add core; git commit {options} -m A")
        assert "RFC" in refused
        assert "Commits on" not in refused
    assert "Commits on" in shop.run(f"git rm -qrf core; {commit('free')}")
