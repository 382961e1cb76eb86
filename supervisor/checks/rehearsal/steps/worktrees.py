"""Worktrees, commits and shared checkouts, on real git."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

from wakebus.client.checkouts.unmerged import unfinished_work
from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.agents.codex import Codex
from wakebus.supervisor.checks.rehearsal.agents.opencode import Opencode
from wakebus.supervisor.checks.rehearsal.agents.reasonix import Reasonix
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    HUMAN,
    Background,
    Bus,
    Seat,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected


def _git(folder: Path, *arguments: str, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise Unexpected(f"git {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def _commit(folder: Path, name: str, env: dict[str, str] | None = None) -> str:
    (folder / name).write_text(name)
    _git(folder, "add", name, env=env)
    _git(folder, "commit", "--message", f"Add {name}", env=env)
    return _git(folder, "rev-parse", "HEAD")


def _at_work(seat: Seat) -> tuple[int, Claude]:
    request = seat.send()
    (agent := Claude(seat)).mcp.call("inbox")
    return request, agent


@step(
    git=True,
    bob={
        "dir": "SEAT",
        "worktree": True,
        **ENGINE,
        "setup": ["sh", "-c", '(echo once; git config core.hooksPath) | tee -a "$CW_DIR/setups"'],
    },
)
def a_seat_commits_on_its_branch_and_follows_the_base_once_merged(bus: Bus, bob: Seat) -> None:
    checkout, branch = bus.folder / bob, f"wakebus/{bob}"
    start = _git(checkout, "rev-parse", "main")
    request, agent = _at_work(bob)
    worktree = agent.puppet.folder
    same(
        (worktree, _git(worktree, "branch", "--show-current")),
        (bus.home.path / "worktrees" / bob, branch),
    )
    _commit(worktree, "feature", agent.puppet.env)
    _git(worktree, "commit", "--amend", "--no-verify", "-m", "Add it", env=agent.puppet.env)
    work = _git(worktree, "rev-parse", "HEAD")
    has(
        _git(worktree, "log", "-1", "--format=%ae %an %B"),
        f"rehearsal@example.com {bob} Add",
        f"Wakebus-Seat: {bob}",
        f"Wakebus-Task: {request}",
    )
    has(" ".join(agent.puppet.arguments), "Bash(git add:*)", "Bash(git commit:*)")
    lacks(" ".join(agent.puppet.arguments), "git push", "git:", "git *")
    (worktree / "draft").touch()
    agent.answer(request)
    has(bus.reply(request, "answer"), branch, f"{work[:12]} Add it", "draft")
    has(bus.home.session_log(bob, agent.puppet.session).read_text(), "\nonce\n")
    same((_git(checkout, "rev-parse", "HEAD"), (checkout / "feature").exists()), (start, False))

    _commit(checkout, "news")
    request, agent = _at_work(bob)
    same(_git(worktree, "rev-parse", "HEAD"), work)
    agent.answer(request)
    lacks(bus.reply(request, "answer"), work[:12])
    unfinished = [it for it in unfinished_work(bus.home) if it.seat == bob]
    same([(it.unmerged, it.uncommitted) for it in unfinished], [(1, 1)])

    _git(checkout, "merge", "--squash", branch)
    tip = _commit(checkout, "more")
    _git(checkout, "switch", "--create", "aside")
    _commit(checkout, "aside")
    _at_work(bob)
    same((_git(worktree, "rev-parse", "HEAD"), (worktree / "draft").exists()), (tip, True))
    same((checkout / "setups").read_text(), "once\n")


@step(
    git=True,
    bob={
        "dir": "SEAT/server",
        "worktree": True,
        "base": "origin/main",
        "setup": ["touch", "ready"],
    },
)
def a_command_starts_from_its_base_and_runs_the_repository_s_hooks(bus: Bus, bob: Seat) -> None:
    checkout = bus.folder / bob
    _commit(checkout, "mine")
    for name, script in (("commit-msg", 'echo "Checked: yes" >> "$1"'), ("pre-commit", ": > ran")):
        write_private(checkout / ".git/hooks" / name, f"#!/bin/sh\n{script}\n", 0o700)
    request = bob.send()
    session = bob.booted()
    worktree = bus.home.path / "worktrees" / bob
    same((session.folder, (worktree / "mine").exists()), (worktree / "server", False))
    (session.folder / "ready").unlink()
    bus.cw("inbox", env=session.env)
    work = _commit(worktree, "feature", session.env)
    has(_git(worktree, "log", "-1", "--format=%cn %B"), "Rehearsal ", "Checked: yes")
    (worktree / "ran").unlink()
    _git(bus.folder, "init", f"{bob}-other")
    _commit(other := bus.folder / f"{bob}-other", "feature", session.env)
    lacks(_git(other, "log"), bob)
    bus.cw("reply", request, "done", env=session.env)
    has(bus.reply(request, "answer"), work[:12])

    _git(checkout, "cherry-pick", work)
    _git(checkout, "update-ref", "refs/remotes/origin/main", tip := _commit(checkout, "more"))
    bob.send()
    bus.cw("inbox", env=session.env)
    same(_git(worktree, "rev-parse", "HEAD"), tip)


@step(
    git=True,
    bob={
        "dir": "SEAT",
        "worktree": True,
        **ENGINE,
        "setup": ["sh", "-c", 'echo >> "$CW_DIR/setups"; [ $(wc -l < "$CW_DIR/setups") -gt 1 ]'],
    },
)
def work_is_kept_through_a_failed_setup_a_new_base_and_a_removed_folder(
    bus: Bus, bob: Seat
) -> None:
    checkout = bus.folder / bob
    start = _git(checkout, "rev-parse", "main")
    begun, agent = _at_work(bob)
    worktree = agent.puppet.folder
    has(bob.failures()[0], "setup command", "status 1")
    _commit(checkout, "plan")
    later = bob.send()
    agent.mcp.call("inbox")
    same(_git(worktree, "rev-parse", "HEAD"), start)

    (worktree / "plan").write_text("the seat's own")
    agent.mcp.call("reply", id=begun, body="done")
    agent.answer(later)
    request, agent = _at_work(bob)
    same((worktree / "plan").read_text(), "the seat's own")
    work = _commit(worktree, "feature", agent.puppet.env)
    agent.answer(request)

    shutil.rmtree(worktree)
    _at_work(bob)
    same(_git(worktree, "rev-parse", "HEAD"), work)
    same((checkout / "setups").read_text(), "\n" * 3)


def _in_worktree(engine: str, *args: str) -> dict[str, object]:
    return {"engine": engine, "dir": "SEAT", "worktree": True, "args": args}


@step(
    git=True,
    ann=_in_worktree("codex", "--add-dir", "/more"),
    bob=_in_worktree("opencode", "--model", "vendor/chosen"),
    cy=_in_worktree("reasonix", "--add-dir", "/more"),
)
def an_engine_may_commit_and_no_more(bus: Bus, ann: Seat, bob: Seat, cy: Seat) -> None:
    for seat in (ann, bob, cy):
        seat.send()
    codex = Codex(ann)
    shared = bus.folder / ann / ".git"
    writable = {Path(it) for it in codex.settings["runtimeWorkspaceRoots"]} - {codex.puppet.folder}
    needed = "objects", "refs/heads/wakebus", f"worktrees/{ann}"
    has(writable, Path("/more"), *(shared / it for it in needed))
    for guarded in ("hooks", "config", "refs/heads/main"):
        same([it for it in writable if (shared / guarded).is_relative_to(it)], [])

    opencode = Opencode(bob)
    same(opencode.settings["model"], {"providerID": "vendor", "modelID": "chosen"})
    same(opencode.may_run("git add . && git commit -m 'Add it'"), True)
    for command in ("git push", "git log > file", "git diff --output=file", "git add .; make"):
        same(opencode.may_run(command), False)

    same((agent := Reasonix(cy)).may_write(Path("/more")), True)
    reasonix = agent.puppet
    has((reasonix.folder / "reasonix.toml").read_text(), str(bus.folder / cy / ".git/objects"))
    same(_git(reasonix.folder, "status", "--porcelain", env=reasonix.env), "")


_SHARING = {"dir": "checkout", **ENGINE}


@step(
    git=True,
    ann=_SHARING,
    bob=_SHARING,
    cy=_SHARING,
    reader={"takes_turns": False, **_SHARING},
    apart={"worktree": True, **_SHARING},
    command={"dir": "checkout"},
    ceo=HUMAN,
)
def engines_that_share_a_checkout_take_turns(
    bus: Bus, ann: Seat, bob: Seat, cy: Seat, reader: Seat, apart: Seat, command: Seat, ceo: Seat
) -> None:
    first = ann.send()
    working = Claude(ann)
    has(bus.reply(bob.send(), "ack"), ann)
    for seat in (reader, apart):
        seat.send()
        Claude(seat)
    _commit(bus.folder / "checkout", "feature", command.live().env)
    has(_git(bus.folder / "checkout", "log", "-1"), f"Wakebus-Seat: {command}")
    same((bob.final_wakes(), bob.state()), ([], "deferred"))
    with working.puppet.connect() as blocking:
        waiting = Background(partial(blocking.ask, ceo, "Which one?"))
        beside = Claude(bob)
        person = bus.acting_as(ceo)
        person.reply(person.inbox()[0].id, "This one")
        waiting.result()
    working.answer(first)
    for seat in (cy, ann):
        has(bus.reply(seat.send(), "ack"), bob)
    bus.operator.control.pause(bob)
    beside.end()
    Claude(cy)
    same(ann.final_wakes(), ["boot"])


@step(git=True, bob={"dir": "SEAT", "worktree": True})
def a_submodule_is_cloned_from_the_checkout_and_follows_the_base(bus: Bus, bob: Seat) -> None:
    def publish(name: str) -> str:
        commit = _commit(checkout / "library", name)
        _git(checkout, "add", "library")
        _git(checkout, "commit", "--message", "Update the library")
        return commit

    def start_and_answer() -> str:
        request, session = bob.at_work()
        session.bus.reply(request, "done")
        session.exit()
        return _git(library, "rev-parse", "HEAD")

    checkout, library = bus.folder / bob, bus.home.path / "worktrees" / bob / "library"
    _git(checkout, "init", "library")
    (checkout / ".gitmodules").write_text('[submodule "library"]\npath = library\nurl = /nowhere\n')
    _git(checkout, "add", ".gitmodules")
    same(publish("first"), start_and_answer())
    same(publish("second"), start_and_answer())
    own = _commit(library, "the agent's own")
    publish("third")
    same(start_and_answer(), own)
