"""Hotfix debt: each hotfix is an incident until its retro-RFC is approved.

Nothing else ends it. One that has left every branch, as by a reset, is remembered in the state.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from rfcgate import api
from wakebus.base.redaction import redact
from wakebus.supervisor.incidents import outage_at
from wakebus.supervisor.results import HOTFIX, Problem, utc_now
from wakebus.supervisor.state import Debt, State
from wakebus.supervisor.store import Store
from wakebus.supervisor.text import moment

_STATES = {
    "open": "needs a retro-RFC by {}",
    "drafted": "needs its retro-RFC approved by {}",
    "overdue": "is overdue, with the deadline {}",
}


def record_debt(
    store: Store, repo: Path, copies: Iterable[list[api.Debt]], rfcs: Sequence[api.RfcStatus]
) -> list[Problem]:
    """`copies` holds the debt of each copy of the default branch."""
    found = [debt for copy in copies for debt in copy]
    with store.edit() as state:
        # One clone may be behind another, and not have the retro-RFC yet.
        commits = {*state.settled, *(it.commit for it in found if it.state == "settled")}
        state.settled = sorted(commits)
        settled = commits | {it.change for it in found if it.commit in commits}
        known = [debt for debt in state.debt if debt.repo == str(repo)]
        owed: dict[str, Debt] = {}  # by change
        for debt in found:
            if debt.deadline and debt.change not in settled:
                owed.setdefault(debt.change, _remembered(state, repo, debt))
        seen = {key for debt in found for key in (debt.change, debt.commit)} | settled
        for old in known:
            if not ({old.change, old.commit} & seen or _has_approved_retro(old, rfcs)):
                is_overdue = old.deadline <= utc_now()
                owed[old.change or old.commit] = (
                    replace(old, state="overdue") if is_overdue else old
                )
        others = [debt for debt in state.debt if debt.repo != str(repo)]
        state.debt = sorted([*others, *owed.values()], key=lambda debt: debt.repo)
    return [_problem(debt) for debt in owed.values()]


def _has_approved_retro(debt: Debt, rfcs: Sequence[api.RfcStatus]) -> bool:
    named = (commit for rfc in rfcs if rfc.state == "approved" for commit in rfc.retro)
    return any(debt.commit.startswith(commit) for commit in named)


def _remembered(state: State, repo: Path, debt: api.Debt) -> Debt:
    """It keeps the commit by which it was first known, so that a rebase makes no new incident."""
    assert debt.deadline
    same = (it for it in state.debt if it.change == debt.change or it.commit == debt.commit)
    old = next(same, None)
    # Old incidents are pruned, so the outage is remembered with the debt.
    incident = outage_at(state, debt.when)
    outage = (old and old.outage) or (incident.problem.title if incident else None)
    detail = (
        f"{debt.commit} {debt.subject}",
        f"By {debt.who} at {moment(debt.when)}",
        f"Why: {debt.why}",
        f"Files: {', '.join(debt.files[:20])}",
        f"An outage was on record then: {outage}" if outage else "No outage was on record then.",
    )
    return Debt(
        repo=str(repo),
        commit=old.commit if old else debt.commit,
        reason=redact(debt.why),
        state=debt.state,
        deadline=debt.deadline,
        fix=debt.mend or "",
        outage=outage,
        change=debt.change,
        is_hotfix=debt.kind == "hotfix",
        detail=redact("\n".join(detail)),
    )


def _problem(debt: Debt) -> Problem:
    what = "Hotfix" if debt.is_hotfix else "Unauthorised change"
    status = _STATES[debt.state].format(moment(debt.deadline))
    title = f"{what} {debt.commit[:12]} in {Path(debt.repo).name} {status}"
    return Problem(HOTFIX + debt.commit, title, debt.detail, debt.fix)
