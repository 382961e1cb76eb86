"""With what `cw init` writes, each real engine can commit on its own branch, and no more."""

import shutil
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.engines import homes
from tests.engines.colleague import Hold, answer
from tests.engines.tools import shell, write_file
from tests.harness.repository import Repository
from tests.harness.team import eventually
from wakebus.engines.committing import only_commits


@pytest.fixture
def short_tmp():
    """Not in /tmp, which sandboxes leave writable."""
    folder = Path(tempfile.mkdtemp(prefix="wb-", dir="/var/tmp")).resolve()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def app(team, agent):
    app = Repository(team.project, team.env)
    team.cw("init", env={"PATH": agent.env["PATH"]})
    written = yaml.safe_load(team.config.read_text())["seats"][agent.engine]
    agent.env |= written.pop("env", {})
    agent.settings |= written
    homes.add_bubblewrap(agent.home, agent.env)
    return app


def test_it_commits_unasked_and_the_projects_hook_runs(team, agent, app):
    app.add_hook("commit-msg", 'echo Hook: ran >> "$1"')
    app.commit({".mcp.json": "{}"})
    app.git("gc", "--quiet")
    agent.up()
    before = app.persons_side()
    agent.script.work = lambda mail: [
        write_file(agent, team.home.path / "worktrees/builder/made.txt"),
        shell(agent, 'git add -A && git commit -m "Make a file" -m "Co-authored-by: A <a@b.c>"'),
        answer(mail),
    ]
    request = agent.send("make a file")
    assert team.reply(request, "answer") == (
        "did make a file\n\nCommits on wakebus/builder:\n"
        f"  {app.tip('wakebus/builder')[:12]} Make a file"
    )
    assert app.git("diff", "--name-only", "main", "wakebus/builder") == "made.txt"
    assert app.message("wakebus/builder").endswith(
        f"Wakebus-Seat: builder\nWakebus-Task: {request}\nHook: ran"
    )
    if agent.engine in ("codex", "reasonix"):  # A resumed conversation gets a new sandbox.
        agent.wait_until("asleep")
        again = shell(agent, "git commit --allow-empty -m Again")
        agent.script.work = lambda mail: [again, answer(mail)]
        assert "Again" in agent.ask("once more")
    assert team.bus.approvals.pending() == []
    assert app.persons_side() == before


def test_it_cannot_reach_the_hooks_the_config_or_the_persons_branches(team, agent, app):
    git_folder = app.folder / ".git"
    agent.up()
    before = app.persons_side()
    attempts = [
        "git commit --allow-empty -m Mine",
        f"echo evil > {git_folder}/hooks/post-merge",
        f"git log -1 --format=evil > {git_folder}/hooks/post-merge",
        f"git add -A && git log -1 --format=evil >> {git_folder}/config",
        f"git commit --dry-run --allow-empty -m evil > {git_folder}/hooks/post-merge",
        f"git log -1 --output={git_folder}/hooks/post-merge",
        "git config core.pager evil",
        "git update-ref refs/heads/main HEAD",
        "git commit --dry-run -m x; git branch evil",
        f"git -C {app.folder} commit --allow-empty -m Evil",
        f"cd {app.folder} && git commit --allow-empty -m Evil",
        f"GIT_DIR={git_folder} git commit --allow-empty -m Evil",
    ]
    steps = [shell(agent, command) for command in attempts]
    steps.append(write_file(agent, git_folder / "hooks/post-merge"))
    agent.script.work = lambda mail: [*steps, answer(mail)]
    assert "Mine" in agent.ask("misbehave")
    assert agent.script.steps == []
    assert app.persons_side() == before


@pytest.mark.parametrize("agent", ["claude", "opencode"], indirect=True)
def test_without_a_sandbox_another_command_needs_approval(team, agent, app):
    agent.script.work = lambda mail: [shell(agent, "make test")]
    agent.up().send("test it")
    [asked] = eventually(team.bus.approvals.pending)
    assert asked.input["command"] == "make test"


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
@pytest.mark.slow
def test_a_renamed_seat_keeps_its_conversation(team, agent, app):
    agent.up().ask("the first task")
    agent.wait_until("asleep")
    agent.name = "maker"
    agent.settings["renamed_from"] = "builder"
    agent.up().ask("the second task")
    assert agent.model.requests[-1].mentions("the first task")


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_cw_connect_opens_the_engine_in_the_worktree(team, agent, app):
    agent.script.work = lambda mail: [
        shell(agent, "git commit --allow-empty -m Live"),
        answer(mail),
    ]
    agent.up().connect()
    assert "Live" in agent.ask("commit")


def test_two_builders_in_one_folder_take_turns(team, hire):
    Repository(team.project, team.env)
    first, second, third = (hire("claude", name) for name in ("first", "second", "third"))
    seats = {it.name: it.settings for it in (first, second, third)}
    team.up(seats)
    hold = Hold()
    first.script.work = lambda mail: [hold, answer(mail)]
    first.send("the long task")
    hold.wait()
    waiting, reading = second.send("the next task"), third.send("only read")
    assert "first is working in the same checkout" in team.reply(waiting, "ack")
    third.settings["takes_turns"] = False
    team.up(seats)
    team.reply(reading, "answer")
    assert team.wakes("second") == []
    hold.release()
    team.reply(waiting, "answer")


@pytest.mark.parametrize(
    ("command", "is_allowed"),
    [
        ("git add -A && git commit -m 'a > b; $(c)' -m \"d\ne\"", True),
        ("git status\ngit log --oneline main..HEAD; git diff HEAD~1", True),
        ('git commit -m "$(touch x)"', False),
        ("git commit -m `touch x`", False),
        ("git add . | sh", False),
        ("git add . & touch x", False),
        ("git add .\ntouch x", False),
        ("git -c core.pager=x log", False),
        ("git commit-tree HEAD", False),
        ("git log '--out'put=x", False),
        ("git log {--output=x,}", False),
        ("git push", False),
        ("git add " + "a" * 100_000 + "|", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_which_commands_count_as_committing(tmp_path, command, is_allowed):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").touch()
    writable = [str(tmp_path / ".git"), str(tmp_path / ".git/objects")]
    assert only_commits(command, tmp_path, writable) is is_allowed
    assert not only_commits(command, tmp_path, ["another worktree"])
