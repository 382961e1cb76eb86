"""Hotfix debt: each hotfix is an incident until its retro-RFC is approved."""

from pathlib import Path

from rfcgate import api
from wakebus.base.redaction import redact
from wakebus.supervisor.incidents import outage_at
from wakebus.supervisor.results import HOTFIX, Problem, Result
from wakebus.supervisor.state import Debt, Incident
from wakebus.supervisor.store import Store
from wakebus.supervisor.text import moment

_STATES = {
    "open": "needs a retro-RFC by {}",
    "drafted": "needs its retro-RFC approved by {}",
    "overdue": "is overdue, with the deadline {}",
}


def check_debt(store: Store, repo: Path) -> Result:
    try:
        owed = [(debt, debt.deadline) for debt in api.list_debt(repo) if debt.deadline]
    except api.GateError as error:
        return Result("unknown", str(error))

    problems = []
    with store.edit() as state:
        # Old incidents are pruned, so the outage is remembered with the debt.
        known = {debt.commit: debt.outage for debt in state.debt if debt.repo == str(repo)}
        state.debt = [debt for debt in state.debt if debt.repo != str(repo)]
        for debt, deadline in owed:
            outage = known.get(debt.commit) or _describe(outage_at(state, debt.when))
            fix, reason = debt.mend or "", redact(debt.why)
            state.debt.append(
                Debt(str(repo), debt.commit, reason, debt.state, deadline, fix, outage)
            )
            status = _STATES[debt.state].format(moment(deadline))
            problems.append(_problem(repo, debt, status, outage))
    return Result.of(*problems)


def _describe(outage: Incident | None) -> str | None:
    return outage.problem.title if outage else None


def _problem(repo: Path, debt: api.Debt, status: str, outage: str | None) -> Problem:
    what = "Hotfix" if debt.kind == "hotfix" else "Unauthorised change"
    detail = (
        f"{debt.commit} {debt.subject}",
        f"By {debt.who} at {moment(debt.when)}",
        f"Why: {debt.why}",
        f"Files: {', '.join(debt.files[:20])}",
        f"An outage was on record then: {outage}" if outage else "No outage was on record then.",
    )
    title = f"{what} {debt.commit[:12]} in {repo.name} {status}"
    return Problem(HOTFIX + debt.commit, title, "\n".join(detail), debt.mend or "")
