"""Which protected paths a commit needs an RFC for."""

from rfcgate.documents import layout
from rfcgate.documents.pre_commit_config import entry_changed
from rfcgate.git.history import Commit
from rfcgate.git.merging import former_names
from rfcgate.git.repository import Repository
from rfcgate.rules.ledger import Ledger


def protected_paths(repository: Repository, ledger: Ledger, commit: Commit) -> list[str]:
    if not ledger.gated:
        return []
    paths = [
        path
        for path, _ in commit.changes
        if _protects(ledger, path)
        or (path == layout.HOOK_CONFIG and entry_changed(repository, commit))
    ]
    return paths + [path for path in _carried_in(repository, ledger, commit) if path not in paths]


def _protects(ledger: Ledger, path: str) -> bool:
    if layout.is_gate_file(path):
        return True
    if ledger.policy:
        return ledger.policy.protects(path)
    # No policy was ever readable, so any path may be one that it means to protect.
    return layout.rfc_number_of(path) is None


def _carried_in(repository: Repository, ledger: Ledger, merge: Commit) -> list[str]:
    """Edits that a side branch made under a file's old, unprotected name.

    Git's automatic merge follows renames, so these reach a protected path although no commit
    touches it.
    """
    sides = merge.parents[1:]
    unknown_to_sides = [
        path
        for path, deleted in merge.arrived
        if not deleted
        and _protects(ledger, path)
        and not any(repository.has(side, path) for side in sides)
    ]
    if not unknown_to_sides:
        return []
    renames = [former_names(repository, side, merge.tree) for side in sides]
    return [
        path
        for path in unknown_to_sides
        if not all(path in former and _protects(ledger, former[path]) for former in renames)
    ]
