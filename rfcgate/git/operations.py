"""What git is in the middle of in a checkout: a merge, a rebase, a cherry-pick or a revert."""

import contextlib
import itertools
import re

lazy import psutil

from rfcgate.git.repository import Repository

_REVERT = re.compile(r"^This reverts commit ([0-9a-f]{7,})", re.M)
_AMEND = {"--am", "--ame", "--amen", "--amend"}  # Git accepts abbreviations.


def current_operation(repository: Repository) -> str | None:
    """The git command that takes --continue and --abort now."""
    folder = repository.git_dir
    if (folder / "rebase-apply/applying").exists():
        return "am"
    if (folder / "rebase-merge").exists() or (folder / "rebase-apply").exists():
        return "rebase"
    heads = {"merge": "MERGE_HEAD", "cherry-pick": "CHERRY_PICK_HEAD", "revert": "REVERT_HEAD"}
    return next((name for name, head in heads.items() if repository.commit_id(head)), None)


def merge_heads(repository: Repository) -> list[str]:
    return _read(repository, "MERGE_HEAD").split()


def commit_being_copied(repository: Repository) -> str | None:
    """The original of the commit that a cherry-pick or a rebase is making."""
    stopped = (repository.git_dir / "rebase-merge/amend").exists()
    return repository.commit_id("CHERRY_PICK_HEAD") or (
        repository.commit_id("REBASE_HEAD")
        if current_operation(repository) == "rebase" and not stopped
        else None
    )


def last_commit_to_copy(repository: Repository) -> str | None:
    """The original of the commit with which this rebase or series of cherry-picks will end."""
    picks = re.findall(r"^pick (\w+)", _read(repository, "sequencer/todo"), re.M)
    rebased = _read(repository, "rebase-merge/orig-head") or _read(
        repository, "rebase-apply/orig-head"
    )
    last = picks[-1] if picks else rebased.strip()
    return repository.commit_id(last) if last else None


def about_to_reword(repository: Repository) -> bool:
    """A rebase first copies a commit with its old message, and then amends the copy."""
    step = _read(repository, "rebase-merge/done").strip().rpartition("\n")[2]
    return step.startswith(("reword ", "r ")) and bool(repository.commit_id("CHERRY_PICK_HEAD"))


def is_amending() -> bool:
    """Whether the git that runs this hook is amending. Only its command line says so."""
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process().parents():
            if process.name() == "git":
                words = list(itertools.takewhile("--".__ne__, process.cmdline()))
                return "commit" in words and not _AMEND.isdisjoint(words)
    return False


def clean_revert(repository: Repository) -> str | None:
    """The commit being reverted, if there was no conflict. Git keeps no REVERT_HEAD for that."""
    found = _REVERT.search(_read(repository, "MERGE_MSG"))
    if found and current_operation(repository) is None:
        return repository.commit_id(found[1])
    return None


def _read(repository: Repository, name: str) -> str:
    file = repository.git_dir / name
    return file.read_text("utf-8", errors="replace") if file.is_file() else ""
