"""Making a seat's worktree, finding it again, and repairing it. Nothing here deletes work."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

lazy from filelock import FileLock

from wakebus.base.errors import Refused
from wakebus.client.checkouts.git import Checkout, Git, find_checkout
from wakebus.client.checkouts.submodules import update_submodules
from wakebus.client.checkouts.worktree import (
    Record,
    Worktree,
    branch_of,
    put_back,
    read_or_empty,
    worktrees_folder,
)
from wakebus.config.settings import Seat
from wakebus.home.paths import Home, private_folder

WANTED_WORKTREE = "CW_WANTED_WORKTREE"


def ask_for_worktree(home: Home, seat: Seat, folder: Path, max_turn: timedelta) -> dict[str, str]:
    """The variable that has a session enter its seat's worktree. See `worktree_start`."""
    if not seat.worktree:
        return {}
    given = {"home": str(home.path), "dir": str(folder), "max_turn": max_turn.total_seconds()}
    given |= {name: getattr(seat, name) for name in ("base", "setup", "renamed_from")}
    return {WANTED_WORKTREE: json.dumps(given)}


class Wanted(NamedTuple):
    """What a seat's settings ask for."""

    seat: str
    folder: Path
    base: str | None
    renamed_from: str | None = None


@contextmanager
def _locked(parent: Path) -> Iterator[None]:
    """Two runs of `git worktree add` can trip over each other's half-written files."""
    with FileLock(private_folder(parent) / ".lock"):
        yield


def source_of(folder: Path) -> Checkout:
    if checkout := find_checkout(folder):
        return checkout
    raise Refused(
        f"{folder} is not in a git repository. Run `git init` there and commit, or take "
        "`worktree` out"
    )


def choose_base(wanted: Wanted, source: Checkout) -> str:
    """The seat's `base`, or else what the person has checked out. Refuses one that cannot work."""
    git = Git(source.top)
    if wanted.base:
        names = [f"refs/heads/{wanted.base}", f"refs/remotes/{wanted.base}"]
        found = [name for name, it in zip(names, git.commits(*names), strict=True) if it]
        if not found:
            raise Refused(f"{source.top} has no branch {wanted.base}. Make it, or fix `base`")
        base = found[0]
    elif branch := git.current_branch():
        base = f"refs/heads/{branch}"
    else:
        is_linked = source.git_folder != source.shared_folder
        base = f"worktrees/{source.git_folder.name}/HEAD" if is_linked else "main-worktree/HEAD"
    commit, in_the_way = git.commits(base, "refs/heads/wakebus")
    if commit is None:
        raise Refused(f"{source.top} has no commit yet, and a worktree needs one. Commit there")
    if in_the_way:
        raise Refused(
            f"git allows no branch {branch_of(wanted.seat)} beside the branch wakebus of "
            f"{source.top}. Rename that with: git branch -m wakebus NAME"
        )
    inside = wanted.folder.resolve().relative_to(source.top)
    if inside.parts and git.attempt("cat-file", "-e", f"{commit}:{inside}") is None:
        raise Refused(f"{wanted.folder} holds no committed file, so a worktree would not have it")
    return base


def find_worktree(home: Home, wanted: Wanted, source: Checkout) -> Worktree | None:
    for worktree in Worktree.all_in(worktrees_folder(home.path), likely=wanted.seat):
        record = worktree.record
        if record.seat not in (wanted.seat, wanted.renamed_from):
            continue
        if record.shared_folder == str(source.shared_folder):
            return worktree
        if not Path(record.shared_folder).exists():  # The person may have moved the repository.
            record.source, record.shared_folder = str(source.top), str(source.shared_folder)
            record.git_folder = str(source.shared_folder / "worktrees" / worktree.git_folder.name)
            if worktree.is_registered:
                worktree.save()
                return worktree
    return None


def provide_worktree(home: Home, wanted: Wanted, source: Checkout) -> Worktree:
    """Runs no git if the worktree is whole. After a crash, it goes on from the last step done."""
    parent = worktrees_folder(home.path)
    worktree = find_worktree(home, wanted, source)
    if worktree is None:
        base = choose_base(wanted, source)
        record = Record(wanted.seat, str(source.top), str(source.shared_folder), base, wanted.base)
        worktree = Worktree.new_in(parent, record)
        worktree.save()
    elif worktree.record.seat != wanted.seat:
        rename_worktree(worktree, wanted.seat)
    record = worktree.record
    if wanted.base != record.base_setting:
        record.base, record.base_setting = choose_base(wanted, source), wanted.base
        worktree.save()
    if _is_empty(worktree.folder):
        record.has_files = record.is_set_up = False
        record.submodules = {}
        worktree.save()
        private_folder(worktree.folder)
    if not worktree.is_registered:
        with _locked(parent):
            if not _take_over_registration(worktree):
                _register(worktree, choose_base(wanted, source))
    if not record.has_files:
        _check_out_files(worktree)
    return worktree


def _is_empty(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except FileNotFoundError:
        return True


def _take_over_registration(worktree: Worktree) -> bool:
    """After the bus's home was moved or deleted, git still has the branch checked out there."""
    for git_folder in Path(worktree.record.shared_folder).glob("worktrees/*"):
        link = git_folder / read_or_empty(git_folder / "gitdir").rstrip("\n")
        is_free = link == worktree.folder / ".git" or not link.exists()
        if is_free and read_or_empty(git_folder / "HEAD") == f"ref: {worktree.ref}\n":
            worktree.record.git_folder = str(git_folder)
            worktree.save()
            put_back(git_folder / "gitdir", f"{worktree.folder}/.git\n")
            return True
    return False


def _register(worktree: Worktree, usual_base: str) -> None:
    """Git adds only an empty folder, and this one may hold work. So it is added by another name."""
    git, record = worktree.open_repository(), worktree.record
    tip, base = git.commits(worktree.ref, record.base)
    if base is None:
        record.base = usual_base
    if tip is None:
        git.run("branch", "--no-track", worktree.branch, record.base)
    # The same name each time, so that a try that was cut short can be cleared away.
    draft = worktree.folder.parent / ".new" / worktree.folder.name
    git.attempt("worktree", "remove", "--force", "--force", draft)
    git.run("worktree", "add", "--no-checkout", draft, worktree.branch)
    made = source_of(draft).git_folder
    record.git_folder, record.own_config = str(made), read_or_empty(made / "config.worktree")
    worktree.save()
    worktree.open().run("read-tree", "HEAD")
    put_back(made / "gitdir", f"{worktree.folder}/.git\n")
    (draft / ".git").unlink()
    draft.rmdir()


def _check_out_files(worktree: Worktree) -> None:
    """From the index, which outlives a folder that was removed by hand and may hold staged work."""
    git = worktree.open()
    (worktree.git_folder / "index.lock").unlink(missing_ok=True)  # from a try that was cut short
    git.run("checkout-index", "--all", "--force", "--index")
    update_submodules(worktree, git)
    worktree.record.has_files = True
    worktree.save()


def rename_worktree(worktree: Worktree, seat: str) -> None:
    """Renames its branch. The folder stays, because claude finds a conversation by its folder."""
    with _locked(worktree.folder.parent):
        worktree.record = Worktree.load(worktree.folder).record
        if worktree.record.seat == seat:
            return
        git = worktree.open_repository()
        if git.commits(worktree.ref) != [None]:
            git.run("branch", "--move", worktree.branch, branch_of(seat))
        worktree.record.seat = seat
        worktree.save()
