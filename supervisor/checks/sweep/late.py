"""Work that is owed and late, and limits that were passed. The rules are in late_work.sql and
passed_limits.sql."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.results import ALTERED, DATABASE, TRIGGER, Problem, reclaiming, waking
from wakebus.supervisor.text import first_few

# How long a suspect is watched, at most, before it is reported.
LONGEST_CONFIRMATION = timedelta(seconds=10)
# A listener that is working through a backlog gets this many such periods.
PERIODS_TO_CATCH_UP = 4

_LATE = {
    "intake": "Mail is not taken in",
    "timer": "A timer is overdue",
    "deadline": "A deadline has passed and its request is still open",
    "reminder": "A reminder is overdue",
    "boot": "Waking mail boots nobody",
    "retry": "A retry is overdue",
    "queue": "A seat waits under a session cap that has room",
    "checkout": "A seat waits for a checkout that is free",
    "nudge": "A nudge is overdue",
    "page": "A person is not notified of their mail",
    "request": "An open request has nobody on it",
    "promise": "A promise has nobody on it",
    "set aside": "Mail is set aside although its task has budget",
    "schedule": "A schedule is overdue",
    "reclaim": "A dead session keeps its lease",
    "stop": "A session that was stopped has not ended",
}
_PASSED = {
    "budget": "Spending has gone on past a budget",
    "wake limit": "A wake limit was passed",
    "cap": "More sessions were booted than the cap allows",
    "depth": "A request is nested past max_depth and is not held",
    "max_turn": "A turn has gone on past max_turn",
    "send limit": "A send limit was passed",
}


class Found(NamedTuple):
    """A row of look_for_late_work()."""

    rule: str
    host: str
    suspected: int
    new: int
    confirmed: int
    subjects: list[str]
    notes: list[str]


def problems(context: Context, database: Database, hosts: Sequence[str]) -> list[Problem]:
    """`hosts` are those whose listener should be able to act now."""
    late = context.settings.sweep.late_after
    confirmation = min(late / 4, LONGEST_CONFIRMATION)
    deadline = time.monotonic() + PERIODS_TO_CATCH_UP * confirmation.total_seconds()
    before = 0
    while True:
        rows = database.rows("look_for_late_work", list(hosts), late, confirmation)
        found = [Found(*row) for row in rows]
        suspected = sum(it.suspected for it in found)
        is_unsettled = any(it.new for it in found) or 0 < suspected < before
        if not is_unsettled or time.monotonic() > deadline:
            return [_problem(it) for it in found if it.confirmed]
        if context.stopping.wait(confirmation.total_seconds() / 10):
            deadline = 0
        before = suspected


def _problem(found: Found) -> Problem:
    host, names = found.host, first_few(found.subjects, found.confirmed)
    detail = "\n".join(map(": ".join, zip(found.subjects, found.notes, strict=True)))
    key, where = f"{found.rule}:{host}", f" on {host}" if host else ""
    if found.rule in _PASSED:
        fix = "If this goes on, run: cw stop --all. `cw db migrate` restores the bus's SQL."
        title = f"{_PASSED[found.rule]}: {names}{where}"
        return Problem(key, title, detail, fix, hidden_by=(DATABASE,))
    # A key that a canary also uses makes the two one incident.
    key = waking(host) if found.rule in ("intake", "boot") else key
    causes = DATABASE, TRIGGER, ALTERED, waking(host), reclaiming(host)
    return Problem(
        key,
        f"{_LATE[found.rule]}: {names}{where}",
        detail,
        f"On {host}, read logs/listener.log in the bus's home, then run: cw up --restart",
        rank=50,
        hidden_by=tuple(cause for cause in causes if cause != key),
        is_outage=True,
    )
