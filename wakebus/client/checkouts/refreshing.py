"""Starting a new task from the tip of the base branch."""

import logging
from collections.abc import Callable

from wakebus.client.checkouts.git import Git, GitFailed
from wakebus.client.checkouts.submodules import update_submodules
from wakebus.client.checkouts.unmerged import count_on_no_branch, count_unmerged
from wakebus.client.checkouts.worktree import Worktree, read_or_empty

log = logging.getLogger(__name__)


def refresh(worktree: Worktree, is_midway: Callable[[], bool]) -> bool:
    """Moves a branch with nothing unmerged to its base's tip. False if there is no such base.

    It runs git only once when there is nothing to do, because an engine's start waits for it.
    """
    record, git = worktree.record, worktree.open()
    base, tip, head = commits = git.commits(record.base, worktree.ref, "HEAD")
    if base is None:
        return False
    on_branch = read_or_empty(worktree.git_folder / "HEAD") == f"ref: {worktree.ref}\n"
    if (on_branch and (tip == base or commits == record.unmerged_at)) or is_midway():
        return True
    if not on_branch and count_on_no_branch(git):
        return True
    if tip and count_unmerged(git, base, tip):
        record.unmerged_at = commits
        worktree.save()
        if on_branch:
            return True
        base = tip
    if head is None and on_branch:  # Someone deleted the branch, so its files look uncommitted.
        git.run("update-ref", worktree.ref, base)
    else:
        _switch(worktree, git, base)
    return True


def _switch(worktree: Worktree, git: Git, commit: str) -> None:
    """Uncommitted changes come along. Git refuses if one would be lost, or during a merge."""
    try:
        carefully = "--no-overwrite-ignore", "--no-recurse-submodules", "--no-track"
        git.run("switch", *carefully, "--force-create", worktree.branch, commit)
    except GitFailed as error:
        log.warning("The worktree stays where it was, because %s", error)
    else:
        update_submodules(worktree, git)
