"""From check results to incidents. These rules do no I/O and read no clock.

Only a fresh result opens an incident, and only if nothing else explains it. The incident stays
open until every check that reported it has looked again and no longer does. A hotfix's stays
open for as long as its debt is in the state, whatever becomes of the check.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from wakebus.supervisor.results import BLIND, DATABASE, HOTFIX, Problem, Result
from wakebus.supervisor.state import Checked, Incident, Span, State

UNKNOWNS_THAT_FAIL = 3
CLOSED_INCIDENTS_KEPT = 200
SPANS_KEPT = 20


def record(
    state: State,
    name: str,
    result: Result,
    *,
    started: datetime,
    now: datetime,
    relapse_within: timedelta,
) -> list[Incident]:
    """Apply one check's result. Return the incidents that opened or closed."""
    reported = {problem.key for problem in result.problems}
    checked = _judge(name, result, state.checks.get(name) or Checked("ok", started), started)
    checked.standing = tuple(
        problem
        for problem in checked.standing
        if _is_open(state, problem.key) or not _is_excused(state, problem, reported, started)
    )
    state.checks[name] = checked
    return _settle(state, now, relapse_within, reported | {BLIND})


def keep_only(state: State, names: Collection[str], now: datetime) -> list[Incident]:
    """Forget the checks that are no longer configured, closing what they alone held open."""
    state.checks = {name: checked for name, checked in state.checks.items() if name in names}
    return _settle(state, now, timedelta(0), set())


def _judge(name: str, result: Result, previous: Checked, started: datetime) -> Checked:
    checked = Checked(result.status, started, result.note, result.latency_ms)
    if result.status in ("ok", "failing"):
        checked.standing = result.problems
    elif result.status == "skipped":
        checked.standing = previous.standing
    else:
        checked.unknowns = previous.unknowns + 1
        checked.standing = previous.standing
        if checked.unknowns >= UNKNOWNS_THAT_FAIL:
            checked.status = "failing"
            others = (problem for problem in previous.standing if problem.key != BLIND)
            checked.standing = (*others, _blind(name, result.note))
    return checked


def _blind(name: str, why: str) -> Problem:
    return Problem(
        BLIND,
        "The supervisor cannot complete its checks",
        f"{name}: {why}",
        "Run `cw monitor --once --all` to see each check's error.",
        hidden_by=(DATABASE,),
    )


def _is_open(state: State, key: str) -> bool:
    incident = state.latest(key)
    return incident is not None and incident.is_open


def _is_excused(state: State, problem: Problem, reported: set[str], started: datetime) -> bool:
    if reported.intersection(problem.hidden_by):
        return True
    causes = filter(None, map(state.latest, problem.hidden_by))
    excuses = [*state.quiet_spans(), *(cause.spans[-1] for cause in causes)]
    # A run that began before a repair says nothing about the time after it.
    if any(span.end is None or started < span.end + problem.lingers for span in excuses):
        return True
    own = state.latest(problem.key)
    return own is not None and own.closed_at is not None and started < own.closed_at


def _settle(
    state: State, now: datetime, relapse_within: timedelta, reported: set[str]
) -> list[Incident]:
    standing: dict[str, list[Problem]] = {}
    for _, checked in sorted(state.checks.items()):
        for problem in checked.standing:
            standing.setdefault(problem.key, []).append(problem)

    lasting = {*standing, *(HOTFIX + debt.commit for debt in state.debt)}
    changed = [i for i in state.open_incidents() if i.problem.key not in lasting]
    for incident in changed:
        incident.spans[-1].end = now
        incident.changes += 1

    for key, problems in standing.items():
        problem = _nearest_the_cause(problems)
        known = state.latest(key)
        if known and known.closed_at is None:
            # Renamed only by a fresh result, or it would end up named after its last symptom.
            if key in reported:
                known.problem = problem
        elif known and known.closed_at and now - known.closed_at <= relapse_within:
            known.problem = problem
            known.spans = [*known.spans[1 - SPANS_KEPT :], Span(now)]
            known.changes += 1
            changed.append(known)
        else:
            state.incidents.append(Incident(f"{key}@{now.isoformat()}", problem, [Span(now)]))
            changed.append(state.incidents[-1])

    closed = [incident for incident in state.incidents if not incident.is_open]
    closed.sort(key=lambda incident: incident.closed_at or now)
    for incident in closed[:-CLOSED_INCIDENTS_KEPT]:
        state.incidents.remove(incident)
    return changed


def _nearest_the_cause(problems: Iterable[Problem]) -> Problem:
    first, *others = sorted(problems, key=lambda problem: problem.rank)
    details = dict.fromkeys(problem.detail for problem in (first, *others) if problem.detail)
    return Problem(first.key, first.title, "\n".join(details), first.fix, is_outage=first.is_outage)


def outage_at(state: State, moment: datetime) -> Incident | None:
    """An incident that was open at that time and was about the bus not doing its work."""
    for incident in state.incidents:
        if incident.problem.is_outage and any(span.covers(moment) for span in incident.spans):
            return incident
    return None
