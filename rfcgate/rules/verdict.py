"""The one rule: a commit that touches protected paths cites approved RFCs that cover them all."""

import contextlib
import shlex
from collections.abc import Sequence
from typing import Literal

import msgspec

from rfcgate.documents import layout, patterns
from rfcgate.documents.message import parse_claims
from rfcgate.documents.policy import Policy
from rfcgate.documents.rfc import Pin, Rfc
from rfcgate.documents.rfc_store import Approval, RfcStore
from rfcgate.errors import BadInput
from rfcgate.git.history import Commit
from rfcgate.rules.debt import Debt, format_time, moment
from rfcgate.rules.ledger import Ledger

Outcome = Literal["unprotected", "unarmed", "approved", "hotfix", "refused"]
_RECENT = 10


class Problem(msgspec.Struct, frozen=True):
    """Why something is refused, and the commands that fix it."""

    text: str
    mend: list[str] = []


class HotfixProblem(Problem, frozen=True):
    """Never shown to a seat, which should not learn of hotfixes from a refusal."""


class UnsignedHotfix(HotfixProblem, frozen=True):
    """A refusal that `rfcgate hotfix` fixes."""


class Verdict(msgspec.Struct):
    commit: str
    subject: str
    outcome: Outcome = "unprotected"
    protected: list[str] = []
    uncovered: list[str] = []
    rfcs: list[int] = []
    """The cited RFCs that cover something."""
    hotfix: str | None = None
    problems: list[Problem] = []
    debt: Debt | None = None
    change: str | None = None
    """The id of the change to the uncovered paths."""
    signer: str | None = None
    """Who signed the hotfix."""
    notes: list[str] = []
    """What the committer should know, although it refuses nothing."""
    retry: list[str] = []
    """For a refused commit that is not made yet: the arguments with which `git commit` makes it."""

    def refuse(self, *problems: Problem) -> None:
        self.outcome = "refused"
        self.problems += problems


def judge(
    commit: Commit, protected: Sequence[str], ledger: Ledger, store: RfcStore, now: float
) -> Verdict:
    """Judge the protected paths of a commit that lands on `ledger` at `now`."""
    verdict = Verdict(commit.id, commit.message.strip().partition("\n")[0], protected=[*protected])
    if not protected:
        return verdict
    claims = parse_claims(commit.message)
    verdict.hotfix = claims.hotfix
    if not (ledger.policy and ledger.armed):
        verdict.outcome = "unarmed"
        if ledger.broken and not (claims.hotfix and layout.POLICY not in protected):
            verdict.refuse(Problem(ledger.broken, [f"Correct the file: git add {layout.POLICY}"]))
        return verdict

    pin = None
    problems: list[Problem] = []
    if layout.POLICY in protected:
        pin, problems = _policy_change(ledger.policy, store)
    uncovered = [*protected]
    approvals = []
    for number in claims.rfcs:
        found = _authority(number, ledger.policy, ledger.closed, store, now)
        if isinstance(found, Problem):
            problems.append(found)
            continue
        approvals.append(found)
        left = [path for path in uncovered if not _covers(found.rfc, path, pin)]
        if left != uncovered:
            verdict.rfcs.append(number)
        uncovered = left

    verdict.uncovered = uncovered
    own_files = [p for p in uncovered if layout.is_gate_file(p) or p == layout.HOOK_CONFIG]
    if not uncovered:
        verdict.outcome = "approved"
        return verdict
    if claims.hotfix and own_files:
        problems.append(HotfixProblem(f"A hotfix cannot change the gate: {', '.join(own_files)}."))
    if not claims.rfcs:
        problems.append(Problem("The message cites no RFC."))
    if layout.POLICY not in protected:
        problems += _policy_not_in_force(ledger.policy, store)
    verdict.refuse(*problems, *(_out_of_scope(approval, uncovered) for approval in approvals))
    if claims.hotfix and not own_files:
        verdict.outcome = "hotfix"  # The problems stay, in case the hotfix is not accepted.
    return verdict


def covering_rfc(paths: list[str], ledger: Ledger, store: RfcStore, now: float) -> int | None:
    """A recent approved RFC that would cover all these paths, if it were cited."""
    assert ledger.policy
    still_open = [(n, path) for path, n in store.numbered().items() if n not in ledger.closed]
    for number, document in sorted(still_open, reverse=True)[:_RECENT]:
        with contextlib.suppress(BadInput):
            if all(_covers(store.rfc(document), path, None) for path in paths):
                found = _authority(number, ledger.policy, ledger.closed, store, now)
                if isinstance(found, Approval):
                    return number
    return None


def commit_command(verdict: Verdict, number: int | str) -> str:
    option = "--trailer" if "-F" in verdict.retry else "-m"
    return f'git commit {shlex.join(verdict.retry)} {option} "RFC: {number}"'


def needs_signature(verdict: Verdict, which: str) -> Problem:
    fix = f"With {verdict.commit[:12]} as HEAD, that person runs: rfcgate hotfix --amend"
    text = f"{which} needs the signature of one enrolled person."
    return UnsignedHotfix(text, [fix] if verdict.commit else [])


def blocked_by(debt: Debt, *, may_be_copy: bool) -> Problem:
    assert debt.deadline and debt.mend
    owed = "a retro-RFC" if debt.retro_rfc is None else f"the approval of RFC {debt.retro_rfc}"
    text = (
        f"Overdue debt blocks protected work: {debt.commit[:12]} (dated "
        f"{format_time(debt.when)}) is owed {owed}."
    )
    if debt.retro_rfc is not None:
        return Problem(text, [debt.mend])
    if may_be_copy:
        text += " If a conflict changed its diff, the original's retro-RFC does not cover it."
    return Problem(text, [debt.mend, f"git add {layout.FOLDER}"])


def unsigned(approval: Approval, policy: Policy) -> Problem:
    number = approval.rfc.number
    text = f"RFC {number} lacks the signature of {' and '.join(approval.missing)}."
    if approval.void:
        text += (
            f" The file for {' and '.join(approval.void)} does not fit: the RFC was edited after "
            "signing, or it is from another RFC, role or project, or from a key not in force."
        )
    mend = []
    for role in approval.missing:
        names = " or ".join(dict.fromkeys(signer.name for signer in policy.roles[role]))
        mend.append(f"{names or 'Nobody yet'} ({role}) runs: rfcgate approve {number}")
    if approval.rfc.policy:
        mend.append(f"To commit the RFC for them to read: git restore --staged {layout.POLICY}")
    return Problem(text, [*mend, f"Then pull their signatures, or: git add {layout.FOLDER}"])


def _authority(
    number: int, policy: Policy, closed: set[int], store: RfcStore, now: float
) -> Approval | Problem:
    if number in closed:
        return Problem(f"RFC {number} is closed, and stays closed.")
    try:
        approval = store.best_approval(number, policy)
    except BadInput as error:
        return Problem(f"RFC {number} cannot be read. {error}")
    if approval is None:
        return Problem(
            f"RFC {number} is not in this commit's tree.",
            [f"If it is written: git add {layout.FOLDER}, or rebase onto the branch that has it"],
        )
    if now >= approval.rfc.expires:
        return Problem(f"RFC {number} expired at {format_time(moment(approval.rfc.expires))}.")
    if declines := store.declines(approval, policy):
        return Problem(f"RFC {number} was declined by {'; '.join(declines.values())}")
    return unsigned(approval, policy) if approval.missing else approval


def _policy_change(in_force: Policy, store: RfcStore) -> tuple[Pin | None, list[Problem]]:
    """The pin that would authorise the commit's policy, or why none could."""
    try:
        proposed = store.policy()
    except BadInput as error:
        return None, [Problem(str(error))]
    if not (proposed and proposed.armed):
        return None, [Problem(f"{layout.POLICY} must keep a key in every role: arming is final.")]
    return Pin(in_force.digest, proposed.digest), []


def _policy_not_in_force(in_force: Policy, store: RfcStore) -> list[Problem]:
    """Explains a refusal that the policy file in the tree would not predict."""
    try:
        cause = None if store.policy() == in_force else f"This commit's {layout.POLICY} is not it."
    except BadInput as error:
        cause = str(error)
    return [Problem(f"The last authorised policy applies. {cause}")] if cause else []


def _covers(rfc: Rfc, path: str, pin: Pin | None) -> bool:
    if path == layout.POLICY:
        return pin is not None and rfc.policy == pin
    return patterns.matches(rfc.scope, path)


def _out_of_scope(approval: Approval, uncovered: list[str]) -> Problem:
    rfc = approval.rfc
    if uncovered == [layout.POLICY]:
        return Problem(f"RFC {rfc.number} does not pin this change of policy.")
    scope = ", ".join(rfc.scope) or "empty"
    return Problem(f"RFC {rfc.number} does not cover {uncovered[0]}: its scope is {scope}.")
