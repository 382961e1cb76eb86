"""The gate for other Python programs."""

import os
import time
from datetime import datetime

from rfcgate.enforce.doctor import Finding, examine
from rfcgate.errors import GateError
from rfcgate.git.repository import Repository
from rfcgate.rules.debt import Debt, DebtState
from rfcgate.rules.gate import Gate

__all__ = ["Debt", "DebtState", "Finding", "GateError", "diagnose", "list_debt"]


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
