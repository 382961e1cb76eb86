"""The rules for commits that are arriving now, which the hooks and `verify` share.

They are stricter than the reading of landed history: overdue debt blocks approved work, a hotfix
must be clearly declared, and past a limit it must be signed.
"""

from typing import NamedTuple

from rfcgate.documents import layout
from rfcgate.documents.message import REASON_PLACEHOLDER, parse_claims
from rfcgate.git.history import Commit
from rfcgate.rules import gaps
from rfcgate.rules.debt import Debt, Override
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.verdict import HotfixProblem, Problem, Verdict, blocked_by, needs_signature

UNSIGNED_HOTFIXES = 3


class _Owed(NamedTuple):
    """Debt that was unsettled when a commit arrived."""

    override: Override
    debt: Debt
    overdue_when_written: bool


class _Arrival(NamedTuple):
    verdict: Verdict
    message: str
    owed: list[_Owed]
    by_seat: bool


class Landing:
    """Add the commits in order. Their verdicts are final after `finish`."""

    def __init__(self, gate: Gate, ledger: Ledger) -> None:
        self._gate = gate
        self._ledgers = [ledger]
        self._arrivals: list[_Arrival] = []

    def add(self, commit: Commit, *, by_seat: bool = False) -> Verdict:
        ledger, now = self._ledgers[0], self._gate.now
        verdict = self._gate.enter(ledger, commit, now)
        self._point_out_gaps(commit, verdict)
        written = min(*commit.dates, now)
        owed = [
            _Owed(other, ledger.debt(other, now), _past_deadline(ledger.debt(other, now), written))
            for other in (ledger.unsettled if verdict.outcome in ("approved", "hotfix") else [])
            if other.commit != commit.id
        ]
        self._arrivals.append(_Arrival(verdict, commit.message, owed, by_seat))
        return verdict

    def finish(self, still_to_come: Ledger | None = None) -> list[Verdict]:
        """Retro-RFCs count even if they arrive later in the landing, or in `still_to_come`."""
        self._ledgers += [still_to_come] if still_to_come else []
        refused = set()
        for verdict, message, all_owed, by_seat in self._arrivals:
            owed = [entry for entry in all_owed if entry.override.commit not in refused]
            blocks = [
                blocked_by(debt, may_be_copy=override.dates[0] != override.dates[1])
                for override, debt, overdue_when_written in owed
                if debt.state == "overdue" and (overdue_when_written or self._overdue(override))
            ]
            if verdict.outcome == "hotfix":
                self._finish_hotfix(verdict, message, owed, blocks, by_seat)
            elif verdict.outcome == "approved" and blocks:
                verdict.refuse(*blocks)
            if verdict.outcome == "refused":
                refused.add(verdict.commit)
            if self._gate.seat:
                verdict.problems = [p for p in verdict.problems if not isinstance(p, HotfixProblem)]
        return [arrival.verdict for arrival in self._arrivals]

    def _point_out_gaps(self, commit: Commit, verdict: Verdict) -> None:
        repository, policy = self._gate.repository, self._ledgers[0].policy
        if policy is None:
            return
        kept = [path for path, deleted in (*commit.changes, *commit.arrived) if not deleted]
        for path in dict.fromkeys(kept):
            if layout.document_number(path) is not None:
                verdict.notes += gaps.rfc_faults(self._gate.store(commit.tree), path)
        if layout.POLICY in kept and (found := gaps.new_policy_mistakes(repository, commit)):
            verdict.refuse(*map(Problem, found))
        elif layout.POLICY in kept or any(
            deleted and policy.protects(path) for path, deleted in commit.changes
        ):
            verdict.notes += gaps.lost_protection(repository, commit, policy)

    def _finish_hotfix(
        self,
        verdict: Verdict,
        message: str,
        owed: list[_Owed],
        blocks: list[Problem],
        by_seat: bool,
    ) -> None:
        objection = None
        if not (verdict.signer or self._settled(verdict.change)):
            objection = self._objection(verdict, message, [o.override for o in owed], by_seat)
        if objection is None:
            verdict.problems = []
        elif verdict.problems:
            verdict.refuse(objection)
        else:  # Its RFCs cover it, and it declared a hotfix only because of overdue debt.
            verdict.uncovered, verdict.outcome = [], "approved"
            if blocks:
                verdict.refuse(*blocks, objection)

    def _objection(
        self, verdict: Verdict, message: str, owed: list[Override], by_seat: bool
    ) -> Problem | None:
        if by_seat:
            return HotfixProblem("Only a person can declare a hotfix.")
        if doubt := parse_claims(message).doubt:
            form = f"In an outage, add a line below the subject: `Hotfix: {REASON_PLACEHOLDER}`"
            return HotfixProblem(f"This is not taken as a hotfix: {doubt}.", [form])
        if any(map(self._overdue, owed)):
            return needs_signature(verdict, "Debt is overdue, so another hotfix")
        unsettled = {override.change for override in owed if not self._settled(override.change)}
        if len(unsettled) >= UNSIGNED_HOTFIXES:
            return needs_signature(verdict, f"{len(unsettled)} hotfixes are unsettled, so another")
        return None

    def _settled(self, change: str | None) -> bool:
        return any(change in ledger.settled for ledger in self._ledgers)

    def _overdue(self, override: Override) -> bool:
        now = self._gate.now
        return all(ledger.debt(override, now).state == "overdue" for ledger in self._ledgers)


def _past_deadline(debt: Debt, at: float) -> bool:
    return debt.deadline is not None and debt.deadline.timestamp() <= at
