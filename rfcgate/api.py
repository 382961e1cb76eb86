"""The gate for other Python programs."""

import os
import time
from datetime import datetime

from rfcgate.authoring import status
from rfcgate.authoring.status import RfcStatus
from rfcgate.documents import patterns
from rfcgate.enforce.doctor import Finding, examine
from rfcgate.enforce.install import displacement
from rfcgate.errors import GateError
from rfcgate.git.branches import list_branches
from rfcgate.git.repository import Repository
from rfcgate.rules.debt import Debt, DebtState
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger_cache import cached_ledger

__all__ = [
    "Debt",
    "DebtState",
    "Finding",
    "GateError",
    "RfcStatus",
    "default_branches",
    "diagnose",
    "displaced_hooks",
    "list_debt",
    "list_rfcs",
    "unmatched_patterns",
]


def list_debt(
    path: str | os.PathLike[str] = ".", revision: str = "HEAD", now: datetime | None = None
) -> list[Debt]:
    """Every hotfix and unauthorised change in the history of `revision`, oldest first.

    Settled ones are included. A repository with no gate, or no commits, has none. Raises
    GateError if `path` is in no repository, the clone is shallow or the revision is unknown.
    """
    with Repository(path) as repository:
        gate = Gate(repository, now.timestamp() if now else time.time())
        return gate.ledger_at(repository.tip(revision)).debts(gate.now)


def diagnose(path: str | os.PathLike[str] = ".") -> list[Finding]:
    """The findings of `rfcgate doctor`. Each one that is not ok has the command that fixes it.

    Raises GateError if `path` is in no repository.
    """
    with Repository(path) as repository:
        return examine(Gate(repository, time.time()))


def displaced_hooks(path: str | os.PathLike[str] = ".") -> str | None:
    """Which of the hooks that `rfcgate install` wrote git no longer runs. No hook is run."""
    with Repository(path) as repository:
        return displacement(repository)


def list_rfcs(path: str | os.PathLike[str] = ".") -> list[RfcStatus]:
    """The RFCs of `rfcgate status`: in the working tree, and on local and fetched branches."""
    with Repository(path) as repository:
        return status.list_rfcs(Gate(repository, time.time()))


def default_branches(path: str | os.PathLike[str] = ".") -> dict[str, str]:
    """The tip of each local and fetched copy of the default branch, by name, as `origin/main`."""
    with Repository(path) as repository:
        return {str(b): b.commit for b in list_branches(repository) if b.is_default}


def unmatched_patterns(path: str | os.PathLike[str] = ".", revision: str = "HEAD") -> list[str]:
    """The patterns of the policy in force at `revision` that protect no file there."""
    with Repository(path) as repository:
        tip = repository.tip(revision)
        policy = cached_ledger(Gate(repository, time.time()), tip).policy
        return patterns.unmatched(policy.protect, repository.files(tip)) if policy else []
