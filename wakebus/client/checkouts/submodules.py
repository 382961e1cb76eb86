"""A worktree's submodules, which are cloned from those in the person's checkout.

`git submodule update --init` would need the network, and would write to the person's config.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

from wakebus.client.checkouts.git import Git, GitFailed
from wakebus.client.checkouts.worktree import Worktree, read_or_empty

log = logging.getLogger(__name__)

_GITLINK = "160000"


def open_submodule(worktree: Worktree, path: str) -> Git | None:
    """None if its settings have changed. An agent can edit them, and they can name programs."""
    folder = worktree.folder / path
    config = worktree.record.submodules[path][1]
    if read_or_empty(folder / ".git/config") != config or (folder / ".git/commondir").exists():
        return None
    return Git(folder, {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)})


def update_submodules(worktree: Worktree, git: Git, inside: Path = Path()) -> None:
    """Checks out the commits that HEAD names, except in a submodule that the agent has moved."""
    if not (worktree.folder / inside / ".gitmodules").exists():
        return
    for commit, name in _gitlinks(git):
        try:
            if submodule := _update(worktree, str(inside / name), commit):
                update_submodules(worktree, submodule, inside / name)
        except GitFailed as error:
            log.warning("The submodule %s is not up to date: %s", inside / name, error)


def _gitlinks(git: Git) -> Iterator[tuple[str, str]]:
    for entry in git.run("ls-tree", "-r", "-z", "HEAD").split("\0"):
        if entry.startswith(_GITLINK):
            details, _, name = entry.partition("\t")
            yield details.split()[2], name


def _update(worktree: Worktree, path: str, commit: str) -> Git | None:
    source, folder = Path(worktree.record.source, path), worktree.folder / path
    known = worktree.record.submodules
    if not (source / ".git").exists():  # The person has not initialised it either.
        return None
    is_new = not (folder / ".git").exists()
    if is_new:
        Git(worktree.folder).run("clone", "--no-checkout", "--no-hardlinks", source, folder)
        known[path] = ["", read_or_empty(folder / ".git/config")]
        worktree.save()
    git = open_submodule(worktree, path) if path in known else None
    if git is None or known[path][0] == commit:
        return git
    head, wanted = git.commits("HEAD", commit)
    if known[path][0] and head not in (known[path][0], commit):
        return None
    if wanted is None:
        git.run("fetch", "--no-recurse-submodules", source, commit)
    git.run("checkout", "--no-recurse-submodules", "--no-overwrite-ignore", "--detach", commit)
    known[path][0] = commit
    worktree.save()
    return git
