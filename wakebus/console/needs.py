"""The one list of what needs a person: the database's items, and the supervisor's."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from wakebus.client.needs import Kind, Need
from wakebus.console.tones import Tone
from wakebus.home.paths import Home
from wakebus.sessions.pages.output import last_output
from wakebus.supervisor.overview import Overview
from wakebus.supervisor.results import HOTFIX
from wakebus.supervisor.state import Debt
from wakebus.supervisor.text import moment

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
    # The database knows of a parked seat sooner than the supervisor, and of its repair too.
    incidents = [
        Need(
            "incident",
            it.title,
            it.fix or "cw doctor",
            (),
            it.detail,
            since=it.since,
            url=it.issue_url,
        )
        for it in view.incidents
        if not (it.is_debt or (has_database and it.key.startswith("parked:")))
    ]
    issues = {it.key: it.issue_url for it in view.incidents}
    return incidents + [_of_debt(debt, issues.get(HOTFIX + debt.commit)) for debt in view.debt]


def _of_debt(debt: Debt, issue_url: str | None) -> Need:
    where = f"{debt.commit[:12]} in {Path(debt.repo).name}"
    text = f"The retro-RFC for {where} is {debt.state}, and due {moment(debt.deadline)}."
    return Need("debt", text, debt.fix or "rfcgate debt", detail=debt.reason, url=issue_url)
