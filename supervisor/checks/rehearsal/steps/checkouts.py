"""The git that the bus itself runs in a worktree."""

import shutil
from dataclasses import replace

from wakebus.base.errors import BadUsage, Refused
from wakebus.client.checkouts.git import Git
from wakebus.client.checkouts.refreshing import refresh
from wakebus.client.checkouts.unmerged import unfinished_work
from wakebus.client.checkouts.worktree import Worktree
from wakebus.config import FILE_NAME
from wakebus.config.reading import read_config
from wakebus.home.paths import Home, write_private
from wakebus.sessions.checkout_checks import check_worktrees
from wakebus.sessions.worktrees import Wanted, choose_base, provide_worktree, source_of
from wakebus.supervisor.checks.rehearsal.steps.setups import RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    Bus,
    Seat,
    raises,
    same,
    step,
)


def _new_worktree(bus: Bus, seat: Seat) -> tuple[Home, Worktree]:
    """In a home of its own, so that no other step lists it."""
    home, checkout = Home(bus.folder / f"{seat}-home"), bus.folder / seat
    return home, provide_worktree(home, Wanted(str(seat), checkout, None), source_of(checkout))


@step(git=True, bob={"dir": "SEAT"})
def the_bus_s_git_runs_no_script_that_an_agent_can_edit(bus: Bus, bob: Seat) -> None:
    home, worktree = _new_worktree(bus, bob)
    (git := Git(bus.folder / bob)).run("commit", "--allow-empty", "--message", "News")
    script, ran = bus.folder / bob / ".git/hooks/post-checkout", bus.folder / f"{bob}-ran"
    write_private(script, f"#!/bin/sh\ntouch '{ran}'\n", 0o700)
    git.run("config", "core.fsmonitor", script)
    edited = worktree.git_folder / "config.worktree"
    edited.write_text("[core]\npager = the agent's own\n")
    refresh(worktree, lambda: False)
    same((unfinished_work(home), ran.exists(), edited.read_text()), ([], False, ""))
    same(worktree.open().commits("HEAD"), git.commits("main"))


@step(git=True, bob={"dir": "SEAT"})
def the_bus_s_git_discards_no_work_of_an_agent(bus: Bus, bob: Seat) -> None:
    def stays(*, is_midway: bool = False) -> bool:
        before = own.run("rev-parse", "HEAD")
        refresh(worktree, lambda: is_midway)
        return own.run("rev-parse", "HEAD") == before

    def unfinished() -> list[tuple[int, int]]:
        return [(it.unmerged, it.uncommitted) for it in unfinished_work(home)]

    home, worktree = _new_worktree(bus, bob)
    git, own = Git(checkout := bus.folder / bob), worktree.open()
    (checkout / "notes").write_text("the person's")
    git.run("add", "notes")
    git.run("commit", "--message", "Add notes")
    same(stays(is_midway=True), True)
    (notes := worktree.folder / "notes").write_text("the agent's")
    same(unfinished(), [(0, 1)])
    write_private(checkout / ".git/info/exclude", "notes\n")
    same((stays(), notes.read_text()), (True, "the agent's"))
    notes.unlink()

    own.run("commit", "--allow-empty", "--message", "On its branch")
    same((stays(), unfinished()), (True, [(1, 0)]))
    own.run("switch", "--detach", "main")  # as a reviewer does
    same((stays(), own.current_branch(), unfinished()), (False, worktree.branch, [(1, 0)]))
    own.run("switch", "--detach", "main")
    own.run("commit", "--allow-empty", "--message", "On no branch")
    same((stays(), unfinished()), (True, [(2, 0)]))

    (draft := worktree.folder / "README").write_text("a draft")
    shutil.rmtree(worktree.git_folder)  # as `git worktree prune` does while a disk is away
    _, again = _new_worktree(bus, bob)
    same((again.open().changed_files(), draft.read_text()), (["README"], "a draft"))


@step(on=RELOADED, git=True, bob={"dir": "SEAT", "worktree": True})
def a_worktree_follows_a_new_base_and_one_that_cannot_work_is_refused(bus: Bus, bob: Seat) -> None:
    def start_from(base: str | None) -> list[str | None]:
        worktree = provide_worktree(home, Wanted(str(bob), checkout, base), source_of(checkout))
        same(refresh(worktree, lambda: False), True)
        return worktree.open().commits("HEAD")

    git, home = Git(checkout := bus.folder / bob), Home(bus.folder / f"{bob}-home")
    git.run("switch", "--detach")
    start_from(None)
    git.run("commit", "--allow-empty", "--message", "On no branch")
    same(start_from(None), git.commits("HEAD"))
    git.run("branch", "next", git.run("commit-tree", "-p", "HEAD", "-m", "Ahead", "HEAD^{tree}"))
    same(start_from("next"), git.commits("next"))

    git.run("init", empty := bus.folder / f"{bob}-empty")
    (untracked := checkout / "untracked").mkdir()
    for folder, why in ((empty, "no commit yet"), (untracked, "no committed file")):
        with raises(Refused, why):
            choose_base(Wanted(bob, folder, None), source_of(folder))
    bus.write_file()
    config = read_config(file := bus.folder / FILE_NAME)
    with raises(BadUsage, bob, "no branch gone"):
        check_worktrees(replace(config, seats={bob: replace(config.seats[bob], base="gone")}), file)
