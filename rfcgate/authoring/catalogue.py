"""Finds RFCs wherever this clone has them: in the working tree, and on every branch."""

import functools
import itertools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from rfcgate.documents import layout
from rfcgate.documents.rfc_store import RfcStore
from rfcgate.errors import BadInput, GateError
from rfcgate.git.branches import Branch, list_branches
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.ledger_cache import cached_ledger


class Copy(NamedTuple):
    """One RFC's file, in one place."""

    number: int
    path: str
    store: RfcStore
    branch: Branch | None
    """None for the working tree."""


class Catalogue:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._branches = list_branches(gate.repository)
        self._numbered = functools.cache(lambda tree: gate.store(tree).numbered())
        self._ledger_at = functools.cache(lambda tip: cached_ledger(gate, tip))
        self._holders: dict[str, list[Branch]] = defaultdict(list)
        self.numbers: dict[str, int] = dict(self._numbered(None))
        """The number of each RFC, by path."""
        self._head = gate.repository.commit_id("HEAD")
        removed_here = self._numbered(self._head).keys() - self.numbers.keys()
        for branch in self._branches:
            for path in sorted(self._live_paths(branch) - removed_here):
                self._holders[path].append(branch)
                self.numbers[path] = self._numbered(branch.commit)[path]

    def in_working_tree(self, path: str) -> Copy | None:
        present = path in self._numbered(None)
        return Copy(self.numbers[path], path, self._gate.store(None), None) if present else None

    def on_a_branch(
        self, path: str, name: str | None = None, *, remote: bool = True
    ) -> Copy | None:
        """The latest text, on the branch that has the most decisions about it."""
        repository, number = self._gate.repository, self.numbers[path]
        holders = [b for b in self._holders[path] if name in (None, b.name, str(b))]
        texts = {b: repository.object_id(f"{b.commit}:{path}") for b in holders}
        if len(set(texts.values())) > 1:
            latest = texts[max(holders, key=lambda branch: self._edits(branch, path))]
            holders = [branch for branch in holders if texts[branch] == latest]

        def rank(branch: Branch) -> tuple[int, ...]:
            decisions = len(self._gate.store(branch.commit).files_of(number))
            # Of branches that are otherwise equal, the oldest is the one that the rest came from.
            return decisions, branch.is_default, bool(branch.remote) == remote, -branch.committed

        best = max(holders, key=rank, default=None)
        return Copy(number, path, self._gate.store(best.commit), best) if best else None

    def to_sign(
        self, number: int, file_name: str | None, branch: str | None, *, push: bool
    ) -> Copy:
        named = [
            p for p, n in self.numbers.items() if n == number and file_name in (None, Path(p).name)
        ]
        copies = [copy for path in named if (copy := self._copy_to_sign(path, branch, push))]
        if not copies:
            place = f"on {branch}" if branch else "here or on any fetched branch"
            raise BadInput(f"There is no RFC {number} {place}. See: git fetch && rfcgate status")
        copy = min(
            copies, key=lambda c: (not self.in_working_tree(c.path), not self._landed(c.path))
        )
        rivals = self.rivals(copy.path)
        if rivals and (
            not self._landed(copy.path)
            or any(self._landed(rival) or copy.store.read(rival) for rival in rivals)
        ):
            raise GateError(self.describe_clash(copy.path))
        return copy

    def rivals(self, path: str) -> list[str]:
        """Other RFCs with the same number."""
        same = [
            p for p, number in self.numbers.items() if number == self.numbers[path] and p != path
        ]
        return [p for p in same if not (self._renamed(p, path) or self._renamed(path, p))]

    def describe_clash(self, path: str) -> str:
        paths = [path, *self.rivals(path)]
        # The one that has got least far gives way.
        loser = min(paths, key=lambda p: (self._published(p), self._landed(p)))
        listed = " and ".join(f"{p} ({self._place(p)})" for p in paths)
        return f"{listed} share a number. In {self._place(loser)}, run: rfcgate renumber {loser}"

    def ledger_for(self, copy: Copy) -> Ledger:
        """A branch that is behind will meet the keys and closures of the default branch."""
        if copy.branch is None:
            return self._ledger_at(self._head)
        tip = copy.branch.commit
        default = max((b for b in self._branches if b.is_default), key=_newest, default=None)
        if default and not self._gate.repository.is_ancestor(default.commit, tip):
            ledger = self._ledger_at(default.commit)
            if ledger.armed:
                return ledger
        return self._ledger_at(tip)

    def _copy_to_sign(self, path: str, branch: str | None, push: bool) -> Copy | None:
        here = None if branch else self.in_working_tree(path)
        if here and not (push and self.is_committed(path)):
            return here
        return self.on_a_branch(path, branch, remote=push) or here

    def is_committed(self, path: str) -> bool:
        return not self._gate.repository.run(
            "status",
            "--porcelain",
            "-uall",
            "--",
            f":(literal){path}",
            env={"GIT_OPTIONAL_LOCKS": "0"},
        )

    def _live_paths(self, branch: Branch) -> set[str]:
        """Leaves out RFCs that the branch has only because it is behind their removal."""
        paths = set(self._numbered(branch.commit))
        for tip in {b.commit for b in self._branches if b.is_default or b.name == branch.name}:
            paths -= self._removed(tip, branch.commit)
        return paths

    def _removed(self, tip: str, other: str) -> set[str]:
        """The RFCs of `other` that `tip` once had too, and has since deleted or renamed."""
        absent = self._numbered(other).keys() - self._numbered(tip).keys()
        base = self._gate.repository.merge_base(tip, other) if absent else None
        return absent & self._numbered(base).keys() if base else set()

    def _renamed(self, old: str, new: str) -> bool:
        pairs = itertools.product(self._holders[new], self._holders[old])
        return any(old in self._removed(a.commit, b.commit) for a, b in pairs)

    def _edits(self, branch: Branch, path: str) -> tuple[int, int, int]:
        """Orders texts by when they were written. A rebase changes only the committer's date."""
        dates = self._gate.repository.run(
            "log", "--format=%at %ct", branch.commit, "--", f":(literal){path}"
        )
        numbers = [int(date) for date in dates.split()] or [0, 0]
        return max(numbers[::2]), len(numbers), max(numbers[1::2])

    def _landed(self, path: str) -> bool:
        return any(branch.is_default for branch in self._holders[path])

    def _published(self, path: str) -> bool:
        return any(branch.is_default and branch.remote for branch in self._holders[path])

    def _place(self, path: str) -> str:
        copy = self.in_working_tree(path) or self.on_a_branch(path)
        return f"branch {copy.branch}" if copy and copy.branch else "this checkout"


def is_closed(copy: Copy, ledger: Ledger) -> bool:
    return (
        copy.number in ledger.closed
        or copy.store.read(layout.closure_path(copy.number)) is not None
    )


def _newest(branch: Branch) -> tuple[int, bool]:
    return branch.committed, bool(branch.remote)
