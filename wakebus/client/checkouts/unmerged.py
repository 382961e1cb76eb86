"""The work in a worktree that its base branch does not have yet."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wakebus.client.checkouts.git import Git, GitFailed
from wakebus.client.checkouts.submodules import open_submodule
from wakebus.client.checkouts.worktree import Worktree, worktrees_folder
from wakebus.home.paths import Home


class UnfinishedWork(NamedTuple):
    seat: str
    branch: str
    base: str
    folder: Path
    unmerged: int  # commits
    uncommitted: int  # files. A folder that git does not track counts as one
    trouble: str | None = None  # why git could not tell

    def describe(self) -> str:
        parts = [f"{self.folder} cannot be read: {self.trouble}"] if self.trouble else []
        if self.unmerged:
            commits = "commit" if self.unmerged == 1 else "commits"
            parts.append(f"{self.unmerged} {commits} on {self.branch}, not merged into {self.base}")
        if self.uncommitted:
            files = "file" if self.uncommitted == 1 else "files"
            parts.append(f"{self.uncommitted} uncommitted {files} in {self.folder}")
        return "; ".join(parts)


def unfinished_work(home: Home) -> list[UnfinishedWork]:
    """Of this host's worktrees, those of retired seats too. It runs git a few times for each."""
    found = map(_survey, Worktree.all_in(worktrees_folder(home.path)))
    return [work for work in found if work.unmerged or work.uncommitted or work.trouble]


def _survey(worktree: Worktree) -> UnfinishedWork:
    work = UnfinishedWork(
        worktree.record.seat, worktree.branch, worktree.base_name, worktree.folder, 0, 0
    )
    exists = worktree.folder.is_dir()
    try:
        if exists and worktree.is_registered:
            git = worktree.open()
            work = work._replace(uncommitted=len(uncommitted_files(worktree, git)))
            work = work._replace(unmerged=count_on_no_branch(git))
            if (current := git.current_branch()) and current != worktree.branch:
                other = count_unmerged(git, worktree.record.base, "HEAD")
                if other and not current.startswith("wakebus/"):
                    return work._replace(branch=current, unmerged=other)
        elif exists and worktree.record.has_files:
            work = work._replace(trouble="its repository no longer knows it")
        on_branch = count_unmerged(worktree.open_repository(), worktree.record.base, worktree.ref)
        return work._replace(unmerged=work.unmerged + on_branch)
    except (GitFailed, OSError) as error:
        return work._replace(trouble=str(error) if exists else None)


def uncommitted_files(worktree: Worktree, git: Git) -> list[str]:
    files = [name for name in git.changed_files() if name not in worktree.record.wiring_files]
    for path in worktree.record.submodules:
        if submodule := open_submodule(worktree, path):
            with suppress(GitFailed):
                files += [f"{path}/{name}" for name in submodule.changed_files()]
    return files


def count_on_no_branch(git: Git) -> int:
    """Commits that were made here, and that only a detached HEAD holds."""
    others = "--branches", "--tags", "--remotes"
    loose = git.run("rev-list", "--ignore-missing", "HEAD", "--not", *others).split()
    if not loose:
        return 0
    # A reviewer may have checked out a commit that its author has since amended or squashed.
    moves = git.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    reasons = {move.split(" ")[1] for move in moves.split("\n") if move.startswith(f"{loose[0]} ")}
    return 0 if reasons == {"checkout:"} else len(loose)


def count_unmerged(git: Git, base: str, tip: str) -> int:
    """A branch that was squashed or rebased into the base counts as merged."""
    base_commit, tip_commit = git.commits(base, tip)
    if tip_commit is None:
        return 0
    if base_commit is None:  # The base was renamed or deleted, so any branch of the person's does.
        theirs = "--exclude=wakebus/*", "--branches"
        return int(git.run("rev-list", "--count", tip_commit, "--not", *theirs))
    count = int(git.run("rev-list", "--count", f"{base_commit}..{tip_commit}"))
    return 0 if count and _has_same_changes(git, base_commit, tip_commit) else count


def _has_same_changes(git: Git, base: str, tip: str) -> bool:
    if not git.attempt("diff-tree", "--name-only", "--merge-base", base, tip):
        return False  # Commits that change nothing would look merged into any branch.
    if not git.run("rev-list", "--cherry-pick", "--right-only", f"{base}...{tip}"):
        return True
    merged = git.attempt("merge-tree", "--write-tree", base, tip)
    return merged == git.run("rev-parse", f"{base}^{{tree}}")
