"""The evaluator that the hook, `verify` and `audit` share.

It takes commits one at a time in landing order. Each is judged against the ledger so far and
then entered in it, so a stale branch meets the policy and the closures of the branch it lands on.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence

from . import history, layout
from .debt import CLOCK_SKEW, Override
from .errors import BadInput
from .history import Commit, Graph
from .ledger import Ledger
from .protection import protected_paths
from .repository import Repository
from .rule import Verdict, judge
from .shelf import Checked, Shelf

TRUST_ROOT_VARIABLE = "RFCGATE_TRUST_ROOT"


class Gate:
    def __init__(self, repository: Repository, now: float, trust_roots: Sequence[str] = ()) -> None:
        self.repository = repository
        self.now = now
        pinned = [*trust_roots, os.environ.get(TRUST_ROOT_VARIABLE, "")]
        self.trust_roots = " ".join(pinned + repository.config("rfcgate.trustRoot")).split()
        for pin in self.trust_roots:
            if not re.fullmatch(r"sha256:[0-9a-f]{64}", pin):
                raise BadInput(f"The trust root {pin!r} is not a digest from `rfcgate status`.")
        self._checked = Checked()

    def shelf(self, tree: str | None) -> Shelf:
        return Shelf(self.repository, tree, self._checked)

    def ledger_at(self, tip: str | None) -> Ledger:
        """Replay the whole history of `tip`."""
        self.repository.require_whole_history()
        return self.visible_ledger(tip)

    def visible_ledger(self, tip: str | None) -> Ledger:
        """Replay as much of it as this clone has."""
        ledger = Ledger()
        if tip:
            for _ in self.replay(ledger, history.read_graph(self.repository, tip), tip):
                pass
        return ledger

    def replay(self, ledger: Ledger, graph: Graph, tip: str) -> Iterator[str]:
        """Enter commits that have landed, each as of its landing's date. Yields each landing."""
        landings = history.landings(graph, tip)
        ids = [commit for landing in landings for commit in landing]
        if ids and not ledger.gated:
            ids = self._since_first_policy(graph, ids)
        wanted = set(ids)
        commits = history.read_commits(self.repository, graph, ids)
        for landing in landings:
            dates = [graph[commit].committed for commit in landing]
            # A date in the future is no landing time, and would expire every later RFC.
            ledger.clock = max([ledger.clock, *(d for d in dates if d <= self.now + CLOCK_SKEW)])
            for commit in landing:
                if commit in wanted:
                    self.enter(ledger, next(commits), ledger.clock)
            yield landing[-1]

    def enter(self, ledger: Ledger, commit: Commit, at: float) -> Verdict:
        """Judge a commit that lands at the time `at`, and bring the ledger past it."""
        shelf = self.shelf(commit.tree)
        before = ledger.policy
        touches_policy = any(change.path == layout.POLICY for change in commit.changes)
        merge = len(commit.parents) > 1
        if ledger.armed:
            exempt = touches_policy and self._needs_no_rfc(ledger, commit, shelf)
            protected = protected_paths(self.repository, ledger, commit)
            protected = [path for path in protected if not (exempt and path == layout.POLICY)]
            verdict = judge(commit, protected, ledger, shelf, at)
            if layout.POLICY in protected and layout.POLICY not in verdict.uncovered:
                ledger.policy = shelf.policy()
        else:
            verdict = self._enter_unarmed(ledger, commit, shelf, at, touches_policy or merge)

        if ledger.gated:
            self._enter_paperwork(ledger, commit, shelf, merge or ledger.policy is not before)
        if verdict.outcome == "approved" and verdict.hotfix and ledger.overdue(at):
            # It used the hotfix to pass the block that overdue debt imposes.
            verdict.outcome, verdict.uncovered = "hotfix", verdict.protected
        if verdict.uncovered:
            self._enter_debt(ledger, commit, verdict, at)
        return verdict

    def _since_first_policy(self, graph: Graph, ids: list[str]) -> list[str]:
        """Nothing before the first policy matters, and it may be most of the history."""
        outside = {parent for node in graph.values() for parent in node.parents} - graph.keys()
        revisions = [ids[-1], *(f"^{commit}" for commit in outside)]
        options = ("-z", "--format=%H", "--full-history", "--stdin", "--", layout.POLICY)
        touching = set(self.repository.stream("log", *options, stdin=revisions))
        return list(itertools.dropwhile(lambda commit: commit not in touching, ids))

    def _needs_no_rfc(self, ledger: Ledger, commit: Commit, shelf: Shelf) -> bool:
        """Whether the commit restores the policy in force, or brings one that an admin pinned."""
        try:
            proposed = shelf.policy()
        except BadInput:
            return False
        if not (proposed and proposed.armed):
            return False
        # A pin works once, or it would allow a rollback to that policy for ever.
        if proposed.digest in self.trust_roots and proposed.digest not in ledger.trust_roots:
            ledger.trust_roots[proposed.digest] = commit.id
            ledger.policy = proposed
        return proposed == ledger.policy

    def _enter_unarmed(
        self, ledger: Ledger, commit: Commit, shelf: Shelf, at: float, reread: bool
    ) -> Verdict:
        proposed = ledger.policy
        if reread:
            try:
                proposed, ledger.broken = shelf.policy(), None
            except BadInput as error:
                ledger.broken = str(error)
        verdict = judge(commit, protected_paths(self.repository, ledger, commit), ledger, shelf, at)
        ledger.policy = proposed
        if ledger.armed and verdict.outcome == "unarmed":
            verdict.outcome = "unprotected"
        return verdict

    def _enter_paperwork(self, ledger: Ledger, commit: Commit, shelf: Shelf, recheck: bool) -> None:
        paperwork = [(c, layout.paperwork_number(c.path)) for c in commit.changes]
        touched = {number for _, number in paperwork if number is not None}
        # A merge can bring two signatures together, and a new policy can make one good.
        for number in sorted(touched | (ledger.drafts.keys() if recheck else set())):
            if not (ledger.policy and ledger.armed) or number in ledger.closed:
                continue
            approval = None
            with contextlib.suppress(BadInput):  # A broken draft is no retro-RFC.
                approval = shelf.best_approval(number, ledger.policy, retro=True)
            if approval or number in touched:
                ledger.drafts.pop(number, None)
            if approval and approval.missing:
                ledger.drafts[number] = approval.rfc.retro
            elif approval:
                ledger.settle(number, approval.rfc.retro)
        for change, _ in paperwork:
            if (closed := layout.closure_number(change.path)) is not None and not change.deleted:
                ledger.closed.add(closed)
                ledger.drafts.pop(closed, None)

    def _enter_debt(self, ledger: Ledger, commit: Commit, verdict: Verdict, at: float) -> None:
        override = Override(
            commit=commit.id,
            who=commit.author,
            dates=commit.dates,
            subject=verdict.subject,
            reason=verdict.hotfix if verdict.outcome == "hotfix" else None,
            files=verdict.uncovered,
            cause=" ".join(problem.text for problem in verdict.problems),
        )
        verdict.debt = ledger.debt(override, at)
        if commit.id:
            ledger.record(override)
