"""How the bus is doing. Every verdict is drawn from one list of concerns.

The headline of `cw status` and the dashboard is the gravest concern of any kind. `/healthz` and the
exit status of `cw monitor --once` each count only the kinds that their manual pages promise.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from wakebus.base.durations import spell_duration
from wakebus.console.needs import spell_counts, tone_of_need
from wakebus.console.status import Status
from wakebus.supervisor.overview import Overview
from wakebus.supervisor.results import DATABASE, utc_now
from wakebus.supervisor.state import RESIDENT_LEASE, SCHEDULED_LEASE
from wakebus.supervisor.text import age_of

Kind = Literal[
    "outage", "canary", "incident", "unknown check", "failing check", "unwatched", "needs"
]


class Verdict(NamedTuple):
    tone: Literal["good", "warning", "bad"]
    headline: str
    advice: str = ""
    also: tuple[str, ...] = ()  # that nothing is supervising, if the headline is graver


class Concern(NamedTuple):
    kind: Kind
    tone: Literal["warning", "bad"]
    headline: str
    advice: str = ""


def concerns(status: Status) -> list[Concern]:
    """The gravest first. Among equals, a cause comes before its symptoms."""
    found = [*_outages(status)]
    if status.supervisor_error:
        headline = "The checks cannot be read"
        found.append(Concern("unwatched", "warning", headline, status.supervisor_error))
    if status.supervisor:
        found += _of_supervisor(status.supervisor)
    found += [*_of_needs(status), *_of_canaries(status)]
    return sorted(found, key=lambda concern: concern.tone != "bad")


def verdict(status: Status) -> Verdict:
    if found := concerns(status):
        first, *others = found
        # An outage's advice, `cw up`, starts the supervisor too.
        also = tuple(
            f"{it.headline}. {it.advice}"
            for it in others
            if it.kind == "unwatched" and first.kind != "outage"
        )
        return Verdict(first.tone, first.headline, first.advice, also)
    ages = [canary.age for canary in status.canaries or [] if canary.age is not None]
    if not ages:
        return Verdict("good", "Listening")
    return Verdict("good", "Working", f"A canary passed {spell_duration(min(ages))} ago.")


def why_unhealthy(status: Status) -> str | None:
    """For `/healthz`: None if the canaries have lately shown that mail wakes seats."""
    return next((it.headline for it in concerns(status) if it.kind in ("outage", "canary")), None)


def checks_pass(view: Overview) -> bool:
    """For the exit status of `cw monitor --once`."""
    kinds = {concern.kind for concern in _of_supervisor(view)}
    return view.stopped or not kinds & {"incident", "unknown check"}


def supervisor_absence(view: Overview) -> str | None:
    beats = [check.at for check in view.checks if check.name == DATABASE]
    if not beats or view.stopped or view.resident == "gone":
        return "The supervisor is not running"
    if utc_now() - beats[0] > (RESIDENT_LEASE if view.resident else SCHEDULED_LEASE):
        return f"The supervisor last ran {age_of(beats[0])} ago"
    return None


def _outages(status: Status) -> Iterator[Concern]:
    if status.database_error:
        is_planned = status.supervisor and status.supervisor.stopped
        headline = "The bus is stopped" if is_planned else "The database is down"
        yield Concern("outage", "bad", headline, status.database_error)
    elif not status.listeners:
        yield Concern("outage", "bad", "No listener is running, so mail wakes nobody", "Run: cw up")
    elif gone := [host.host for host in status.hosts if host.state == "gone"]:
        yield Concern("outage", "bad", f"No listener is running on {', '.join(gone)}", "Run: cw up")


def _of_needs(status: Status) -> Iterator[Concern]:
    if counts := status.need_counts:
        headline = f"{spell_counts(counts)} need{'s' * (counts.total() == 1)} you"
        is_bad = any(tone_of_need(kind) == "bad" for kind in counts)
        yield Concern("needs", "bad" if is_bad else "warning", headline)


def _of_supervisor(view: Overview) -> Iterator[Concern]:
    if faults := [incident for incident in view.incidents if not incident.is_debt]:
        more = len(faults) - 1
        yield Concern("incident", "bad", faults[0].title + f" (and {more} more)" * bool(more))
    if absence := supervisor_absence(view):
        headline = "Listening, but nothing checks that waking works"
        yield Concern("unwatched", "warning", headline, f"{absence}. Run: cw up")
    for incident in view.incidents:
        if incident.is_debt:
            yield Concern("incident", "warning", incident.title, incident.fix)
    for check in view.checks:
        if check.status in ("failing", "unknown"):
            kind: Kind = "unknown check" if check.status == "unknown" else "failing check"
            yield Concern(kind, "warning", f"The check {check.name} is {check.status}", check.note)


def _of_canaries(status: Status) -> Iterator[Concern]:
    if status.canaries == []:
        yield Concern("canary", "warning", "No canary runs, so nothing shows that waking works")
    listening = {host.host for host in status.listeners}
    for canary in status.canaries or []:
        if canary.host and canary.host not in listening:
            continue
        which = f"The {canary.name} canary" + (f" on {canary.host}" if canary.host else "")
        if canary.age is None:
            yield Concern("canary", "warning", f"{which} has not passed yet")
        elif canary.status != "ok":
            yield Concern("canary", "bad", f"{which} failed at the {canary.stage} stage")
        elif canary.age > canary.max_age:
            yield Concern("canary", "warning", f"{which} last ran {spell_duration(canary.age)} ago")
