"""Hotfix debt: each hotfix is an incident until its retro-RFC is approved.

Nothing else ends it. One that has left every branch, as by a reset, is remembered in the state,
and so is one whose clone can no longer be seen.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from wakebus.supervisor.incidents import outage_at
from wakebus.supervisor.results import HOTFIX, Problem, utc_now
from wakebus.supervisor.state import Debt, Sighting, State
from wakebus.supervisor.store import Store
from wakebus.supervisor.text import moment

_STATES = {
    "open": "needs a retro-RFC by {}",
    "drafted": "needs its retro-RFC approved by {}",
    "overdue": "is overdue, with the deadline {}",
}


def record_debt(store: Store, host: str, seen: Sighting) -> list[Problem]:
    with store.edit() as state:
        # One clone may be behind another, and not have the retro-RFC yet.
        commits = {*state.settled, *seen.settled}
        state.settled = sorted(commits)
        settled = {*seen.settled.values(), *(it.change for it in seen.owed if it.commit in commits)}
        owed: dict[str, Debt] = {}  # by change
        for debt in seen.owed:
            if debt.change not in settled:
                owed.setdefault(debt.change, _remembered(state, debt))
        present = {key for debt in seen.owed for key in (debt.change, debt.commit)}
        for old in state.debt:
            has_left = old.is_in(host, seen.repo) and not {old.change, old.commit} & present
            if has_left and not _is_settled(old, state, [seen]):
                owed[old.change or old.commit] = _as_of_now(old)
        others = [debt for debt in state.debt if not debt.is_in(host, seen.repo)]
        state.debt = sorted([*others, *owed.values()], key=lambda debt: (debt.repo, debt.host))
    return [_problem(debt) for debt in owed.values()]


def record_unseen_debt(store: Store, by_host: Mapping[str, Sequence[Sighting]]) -> list[Problem]:
    """The debt of clones that nobody reports on now. Any other clone can show it settled."""
    sightings = [seen for its in by_host.values() for seen in its]
    with store.edit() as state:
        kept, unseen = [], []
        for debt in state.debt:
            if any(debt.is_in(host, seen.repo) for host, its in by_host.items() for seen in its):
                kept.append(debt)
            elif not _is_settled(debt, state, sightings):
                unseen.append(_as_of_now(debt))
        state.debt = sorted(kept + unseen, key=lambda debt: (debt.repo, debt.host))
    return [_problem(debt) for debt in unseen]


def _is_settled(debt: Debt, state: State, sightings: Sequence[Sighting]) -> bool:
    return debt.commit in state.settled or any(
        debt.change in seen.settled.values() or debt.commit.startswith(tuple(seen.retros))
        for seen in sightings
    )


def _as_of_now(debt: Debt) -> Debt:
    return replace(debt, state="overdue") if debt.deadline <= utc_now() else debt


def _remembered(state: State, debt: Debt) -> Debt:
    """It keeps the commit by which it was first known, so that a rebase makes no new incident."""
    same = (it for it in state.debt if it.change == debt.change or it.commit == debt.commit)
    old = next(same, debt)
    # Old incidents are pruned, so the outage is remembered with the debt.
    incident = outage_at(state, debt.when) if debt.when else None
    outage = old.outage or (incident.problem.title if incident else None)
    then = f"An outage was on record then: {outage}" if outage else "No outage was on record then."
    return replace(debt, commit=old.commit, outage=outage, detail=f"{debt.detail}\n{then}")


def _problem(debt: Debt) -> Problem:
    what = "Hotfix" if debt.is_hotfix else "Unauthorised change"
    status = _STATES[debt.state].format(moment(debt.deadline))
    title = f"{what} {debt.commit[:12]} in {Path(debt.repo).name} {status}"
    return Problem(HOTFIX + debt.commit, title, debt.detail, debt.fix)
