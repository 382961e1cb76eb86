"""The evaluator that the hook, `verify` and `audit` share.

It takes commits one at a time in landing order. Each is judged against the ledger so far and
then entered in it, so a stale branch meets the policy and the closures of the branch it lands on.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence

from rfcgate.documents import layout
from rfcgate.documents.message import parse_claims
from rfcgate.documents.rfc_store import RfcStore, VerifiedCache
from rfcgate.errors import BadInput, GateError
from rfcgate.git import history
from rfcgate.git.history import Commit, Graph
from rfcgate.git.repository import Repository
from rfcgate.rules import overrides
from rfcgate.rules.debt import CLOCK_SKEW, Override
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.protection import protected_paths
from rfcgate.rules.verdict import Verdict, judge, needs_signature

TRUST_ROOT_VARIABLE = "RFCGATE_TRUST_ROOT"


class Gate:
    def __init__(self, repository: Repository, now: float, trust_roots: Sequence[str] = ()) -> None:
        self.repository = repository
        self.now = now
        self.seat = os.environ.get("CW_SEAT") or None
        """The wakebus seat that runs this process, if an agent does."""
        pinned = [*trust_roots, os.environ.get(TRUST_ROOT_VARIABLE, "")]
        self.trust_roots = " ".join(pinned + repository.config("rfcgate.trustRoot")).split()
        for pin in self.trust_roots:
            if not re.fullmatch(r"sha256:[0-9a-f]{64}", pin):
                raise BadInput(f"The trust root {pin!r} is not a digest from `rfcgate status`.")
        self._verified = VerifiedCache()

    def require_person(self, action: str) -> None:
        if self.seat:
            raise GateError(
                f"You are the seat {self.seat}, and only a person can {action}.\n"
                "To change protected code, write an RFC with `rfcgate new`, commit it, and ask a "
                "person to approve it."
            )

    def store(self, tree: str | None) -> RfcStore:
        return RfcStore(self.repository, tree, self._verified)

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
            # Future dates are ignored, or one wrong clock would expire every later RFC.
            ledger.clock = max([ledger.clock, *(d for d in dates if d <= self.now + CLOCK_SKEW)])
            for commit in landing:
                if commit in wanted:
                    self.enter(ledger, next(commits), ledger.clock)
            yield landing[-1]

    def enter(self, ledger: Ledger, commit: Commit, at: float) -> Verdict:
        """Judge a commit that lands at the time `at`, and record its effects in the ledger."""
        store = self.store(commit.tree)
        before = ledger.policy
        touches_policy = any(change.path == layout.POLICY for change in commit.changes)
        merge = len(commit.parents) > 1
        if ledger.armed:
            exempt = touches_policy and self._needs_no_rfc(ledger, commit, store)
            protected = protected_paths(self.repository, ledger, commit)
            protected = [path for path in protected if not (exempt and path == layout.POLICY)]
            verdict = judge(commit, protected, ledger, store, at)
            if layout.POLICY in protected and layout.POLICY not in verdict.uncovered:
                ledger.policy = store.policy()
        else:
            verdict = self._enter_unarmed(ledger, commit, store, at, touches_policy or merge)

        if ledger.gated:
            self._enter_rfc_files(ledger, commit, store, merge or ledger.policy is not before)
        declared = verdict.hotfix and not parse_claims(commit.message).doubt
        if verdict.outcome == "approved" and declared and ledger.overdue(at):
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

    def _needs_no_rfc(self, ledger: Ledger, commit: Commit, store: RfcStore) -> bool:
        """Whether the commit restores the policy in force, or brings one that an admin pinned."""
        try:
            proposed = store.policy()
        except BadInput:
            return False
        if not (proposed and proposed.armed):
            return False
        # A pin works only once. Otherwise anyone could later roll back to that policy.
        if proposed.digest in self.trust_roots and proposed.digest not in ledger.trust_roots:
            ledger.trust_roots[proposed.digest] = commit.id
            ledger.policy = proposed
        return proposed == ledger.policy

    def _enter_unarmed(
        self, ledger: Ledger, commit: Commit, store: RfcStore, at: float, reread: bool
    ) -> Verdict:
        proposed = ledger.policy
        if reread:
            try:
                proposed, ledger.broken = store.policy(), None
            except BadInput as error:
                ledger.broken = str(error)
        verdict = judge(commit, protected_paths(self.repository, ledger, commit), ledger, store, at)
        ledger.policy = proposed
        if ledger.armed and verdict.outcome == "unarmed":
            verdict.outcome = "unprotected"
        return verdict

    def _enter_rfc_files(
        self, ledger: Ledger, commit: Commit, store: RfcStore, recheck: bool
    ) -> None:
        rfc_files = [(c, layout.rfc_number_of(c.path)) for c in commit.changes]
        touched = {number for _, number in rfc_files if number is not None}
        # A merge can bring two signatures together, and a new policy can make one valid.
        for number in sorted(touched | (ledger.drafts.keys() if recheck else set())):
            if not (ledger.policy and ledger.armed) or number in ledger.closed:
                continue
            approval = None
            with contextlib.suppress(BadInput):  # An unreadable draft does not count.
                approval = store.best_approval(number, ledger.policy, retro=True)
            if approval or number in touched:
                ledger.drafts.pop(number, None)
            if approval:
                changes = overrides.changes_named_by(self.repository, ledger, approval.rfc)
                if approval.missing:
                    ledger.drafts[number] = changes
                else:
                    ledger.settle(number, changes)
        for change, _ in rfc_files:
            if (closed := layout.closure_number(change.path)) is not None and not change.deleted:
                ledger.closed.add(closed)
                ledger.drafts.pop(closed, None)

    def _enter_debt(self, ledger: Ledger, commit: Commit, verdict: Verdict, at: float) -> None:
        assert ledger.policy
        change = overrides.change_id(self.repository, ledger, commit, verdict.uncovered)
        if verdict.outcome == "hotfix":
            lines = parse_claims(commit.message).signatures
            signer = overrides.hotfix_signer(self.repository, ledger.policy, change, lines)
            verdict.signer = signer.name if signer else None
            if ledger.policy.always_sign_hotfixes and not signer:
                verdict.refuse(needs_signature(verdict, "The policy says that every hotfix"))
        hotfix = verdict.outcome == "hotfix"
        override = Override(
            commit=commit.id,
            who=commit.author,
            # Whoever declares a hotfix knows of its deadline. Other debt starts as it lands.
            dates=commit.dates if hotfix else (at, max(at, *commit.dates)),
            subject=verdict.subject,
            reason=verdict.hotfix if hotfix else None,
            files=verdict.uncovered,
            cause=" ".join(problem.text for problem in verdict.problems),
            change=change,
        )
        verdict.change = change
        verdict.debt = ledger.debt(override, at)
        if commit.id:
            ledger.record(override)
