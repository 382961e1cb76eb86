"""The local and fetched branches of a clone, and its worktrees."""

from pathlib import Path
from typing import NamedTuple

from rfcgate.git.repository import Repository

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")


class Branch(NamedTuple):
    remote: str | None
    """None for a local branch."""
    name: str
    commit: str
    committed: int
    is_default: bool
    is_current: bool

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}" if self.remote else self.name


def list_branches(repository: Repository) -> list[Branch]:
    layout = "--format=%(refname) %(objectname) %(committerdate:unix) %(symref) %(HEAD)"
    listed = repository.run("for-each-ref", layout, "refs/heads", "refs/remotes")
    rows = [line.split(" ", 4) for line in listed.split("\n") if line]
    names = {_split(row[0])[1] for row in rows}
    defaults = {
        _split(target)[1] for ref, _, _, target, _ in rows if ref.endswith("/HEAD") and target
    }
    usual = [name for name in _USUAL_DEFAULTS if name in names]
    # origin/HEAD is missing from a repository that was not cloned.
    defaults = defaults or set(usual[:1] or repository.config("init.defaultBranch"))
    return [
        Branch(*_split(ref), commit, int(date or 0), _split(ref)[1] in defaults, mark == "*")
        for ref, commit, date, target, mark in rows
        if not target
    ]


def list_worktrees(repository: Repository) -> dict[Path, str | None]:
    """Each worktree's folder, and the name of the branch that it has checked out."""
    found = {}
    for entry in repository.run("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        fields = dict(field.partition(" ")[::2] for field in entry.split("\0"))
        found[Path(fields["worktree"])] = (
            fields.get("branch", "").removeprefix("refs/heads/") or None
        )
    return found


def _split(ref: str) -> tuple[str | None, str]:
    if ref.startswith("refs/heads/"):
        return None, ref.removeprefix("refs/heads/")
    remote, _, name = ref.removeprefix("refs/remotes/").partition("/")
    return remote, name
