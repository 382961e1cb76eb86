"""What the supervisor knows, read from its file alone."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from wakebus.home.paths import Home
from wakebus.supervisor.alerts import DELIVERY_CHECKS
from wakebus.supervisor.results import HOTFIX, Status, utc_now
from wakebus.supervisor.state import Debt
from wakebus.supervisor.store import Store
from wakebus.supervisor.text import age_of, moment


class OpenIncident(Struct):
    key: str
    title: str
    detail: str
    fix: str
    since: datetime
    issue_url: str | None

    @property
    def is_debt(self) -> bool:
        """Such an incident lasts for days, while the bus works."""
        return self.key.startswith(HOTFIX)


class LastResult(Struct):
    name: str
    status: Status
    at: datetime
    note: str
    latency_ms: float | None


class Overview(Struct):
    """Empty if no supervisor has run. Each result's `at` says how old it is."""

    incidents: list[OpenIncident]
    checks: list[LastResult]
    debt: list[Debt]
    # Why alerts do not get out, if they do not.
    cannot_alert: str | None
    stopped: bool
    silent_until: datetime | None
    silence_reason: str | None
    standing_by_for: str | None
    # None if the last pass was a single one, as a timer starts.
    resident: Literal["running", "gone"] | None = None


def overview(home: Home) -> Overview:
    state = Store.of(home).read()
    silence = state.silence if state.silence and state.silence.span.covers(utc_now()) else None
    deliveries = filter(None, map(state.checks.get, sorted(DELIVERY_CHECKS)))
    return Overview(
        incidents=[
            OpenIncident(p.key, p.title, p.detail, p.fix, i.spans[-1].start, i.issue_url)
            for i in state.open_incidents()
            for p in [i.problem]
        ],
        checks=[
            LastResult(name, checked.status, checked.at, checked.note, checked.latency_ms)
            for name, checked in sorted(state.checks.items())
        ],
        debt=list({debt.commit: debt for debt in state.debt}.values()),  # once for all clones
        cannot_alert=" ".join(last.note for last in deliveries if last.status != "ok") or None,
        stopped=state.is_stopped(),
        silent_until=silence.span.end if silence else None,
        silence_reason=silence.reason if silence else None,
        standing_by_for=state.standing_by_for,
        resident=("running" if state.resident.is_alive() else "gone") if state.resident else None,
    )


def describe_checks(checks: list[LastResult]) -> list[str]:
    lines = []
    width = max((len(check.name) for check in checks), default=0)
    for check in checks:
        note = "" if check.name in DELIVERY_CHECKS and check.status != "ok" else check.note
        note = note if check.latency_ms is None else f"{check.latency_ms:.0f} ms"
        age = age_of(check.at)
        lines.append(f"{check.name:{width}}  {check.status:7}  {age:>6} ago  {note}".rstrip())
    return lines


def describe_pauses(view: Overview) -> list[str]:
    """Why this supervisor would raise no incident, if there is a reason."""
    if view.stopped:
        return ["The bus is stopped on purpose, so nothing is checked until `cw up`."]
    lines = []
    if view.silent_until:
        lines.append(f"No new incident is raised until {moment(view.silent_until)}.")
    if view.standing_by_for:
        lines.append(f"The supervisor on {view.standing_by_for} runs the checks and alerts.")
    return lines


def describe(view: Overview) -> list[str]:
    """The checks and incidents as lines of text. `cannot_alert` is left to the caller."""
    if view.stopped:
        return describe_pauses(view)
    lines = describe_checks(view.checks)
    for incident in view.incidents:
        if incident.key not in DELIVERY_CHECKS:
            lines += ["", f"Incident since {moment(incident.since)}: {incident.title}"]
            more = filter(None, [incident.detail, incident.fix, incident.issue_url])
            lines += [f"  {line}" for part in more for line in part.splitlines()]
    return lines + [line for pause in describe_pauses(view) for line in ("", pause)]
