"""The one list of what needs a person: the database's items, and the supervisor's."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from wakebus.client.needs import Kind, Need
from wakebus.console.tones import Tone
from wakebus.home.paths import Home
from wakebus.sessions.pages.output import last_output
from wakebus.supervisor.overview import OpenIncident, Overview

KINDS: tuple[Kind, ...] = get_args(Kind)

_NAMES: dict[Kind, str] = {
    "incident": "incident",
    "parked": "parked seat",
    "failure": "failed request",
    "crash": "crashed seat",
    "approval": "approval",
    "question": "question",
    "budget": "exhausted budget",
    "held": "held request",
    "debt": "hotfix debt",
    "signature": "unsigned RFC",
}


def tone_of_need(kind: Kind) -> Tone:
    return "bad" if kind in ("incident", "parked", "failure", "crash") else "warning"


def in_order(needs: Iterable[Need]) -> list[Need]:
    return sorted(needs, key=lambda need: KINDS.index(need.kind))


def spell_counts(counts: Counter[Kind]) -> str:
    """Such as "1 failed request and 2 questions"."""
    *others, last = (
        f"{counts[kind]:,} {_NAMES[kind]}{'s' * (counts[kind] > 1)}"
        for kind in KINDS
        if counts[kind]
    )
    return f"{', '.join(others)} and {last}" if others else last


def with_output(need: Need, home: Home) -> Need:
    if not (need.seat and need.session):
        return need
    return need._replace(output=last_output(home, need.seat, need.session))


def of_supervisor(view: Overview, *, has_database: bool) -> list[Need]:
    """The database knows of a parked seat sooner than the supervisor, and of its repair too."""
    return [
        _of_incident(incident)
        for incident in view.incidents
        if not (has_database and incident.key.startswith("parked:"))
    ]


def _of_incident(it: OpenIncident) -> Need:
    kind: Kind = "debt" if it.is_debt else "incident"
    action = it.fix or "cw doctor"
    return Need(kind, it.title, action, detail=it.detail, since=it.since, url=it.issue_url)
