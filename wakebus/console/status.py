"""One look at the bus, for `cw status` and the page."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from msgspec import Struct

from wakebus.base.errors import Refused
from wakebus.client.bus import Bus
from wakebus.client.history import MailLine
from wakebus.client.jobs.records import QueueInfo
from wakebus.home.paths import Home
from wakebus.supervisor.heartbeat import SCHEDULED_LEASE
from wakebus.supervisor.overview import OpenIncident, Overview, overview
from wakebus.supervisor.results import DATABASE, utc_now
from wakebus.supervisor.text import duration

# What needs a person comes first.
STATES = [
    "parked",
    "deferred",
    "blocked",
    "running",
    "paused",
    "waiting",
    "idle",
    "human",
    "asleep",
]


class SeatStatus(NamedTuple):
    name: str
    human: bool
    role: str
    state: str
    reason: str | None
    host: str | None
    pid: int | None
    engine: str | None
    silent_for: float | None  # seconds since its session last called the bus
    input_tokens: int
    output_tokens: int


class HostStatus(NamedTuple):
    host: str
    state: Literal["listening", "down", "away", "gone"]
    pid: int
    started_at: datetime
    heartbeat_at: datetime


class Verdict(NamedTuple):
    tone: Literal["good", "warning", "bad"]
    headline: str
    advice: str = ""


class Status(Struct):
    database_error: str | None = None
    hosts: list[HostStatus] = []
    seats: list[SeatStatus] = []
    requests: list[MailLine] = []  # the first of the open ones: those held, then the oldest
    open_requests: int = 0
    held_requests: int = 0
    oldest_request_age: float = 0
    queues: list[QueueInfo] = []
    # None for a session, and where there is no wakebus.yaml.
    supervisor: Overview | None = None
    supervisor_error: str | None = None

    def read_bus(self, bus: Bus, most_requests: int | None) -> None:
        call = bus.caller.call
        tokens = {seat: counts for seat, *counts in call("report_tokens")}
        seats = [SeatStatus._make((*r, *tokens.get(r[0], (0, 0)))) for r in call("report_seats")]
        hosts = [HostStatus(*row) for row in call("report_hosts")]
        requests = call("report_requests", most_requests)
        self.queues, self.seats, self.hosts = bus.queues(), seats, hosts
        self.requests = [MailLine.from_json(row[3]) for row in requests]
        if requests:
            self.open_requests, self.held_requests, self.oldest_request_age, _ = requests[0]

    def read_supervisor(self, home: Home) -> None:
        try:
            self.supervisor = overview(home)
        except Refused as error:
            self.supervisor_error = str(error)

    @property
    def listeners(self) -> list[HostStatus]:
        return [host for host in self.hosts if host.state == "listening"]

    def seats_by_urgency(self) -> list[SeatStatus]:
        """Within a state, those that have spent most come first."""
        return sorted(self.seats, key=lambda s: (STATES.index(s.state), -s.output_tokens))

    def seat_counts(self) -> dict[str, int]:
        states = [seat.state for seat in self.seats]
        return {state: states.count(state) for state in STATES}

    def outage(self) -> Verdict | None:
        """What is known to keep mail from waking seats right now."""
        if self.database_error:
            is_planned = self.supervisor and self.supervisor.stopped
            headline = "The bus is stopped" if is_planned else "The database is down"
            return Verdict("bad", headline, self.database_error)
        if not self.listeners:
            return Verdict("bad", "No listener is running, so mail wakes nobody", "Run: cw up")
        if gone := [host.host for host in self.hosts if host.state == "gone"]:
            return Verdict("bad", f"No listener is running on {', '.join(gone)}", "Run: cw up")
        return None

    def verdict(self) -> Verdict:
        return self.outage() or self._concern() or self._all_is_well()

    def _concern(self) -> Verdict | None:
        view = self.supervisor
        if self.supervisor_error:
            return Verdict("warning", "The checks cannot be read", self.supervisor_error)
        if view and (faults := [it for it in view.incidents if not is_debt(it)]):
            more = len(faults) - 1
            return Verdict("bad", faults[0].title + f" (and {more} more)" * bool(more))
        if view and (silence := supervisor_silence(view)):
            headline = "Listening, but nothing checks that waking works"
            return Verdict("warning", headline, f"{silence}. Run: cw up")
        if view and view.incidents:
            return Verdict("warning", view.incidents[0].title, view.incidents[0].mend)
        if view and (unwell := [it for it in view.checks if it.status in ("failing", "unknown")]):
            first = unwell[0]
            return Verdict("warning", f"The check {first.name} is {first.status}", first.note)
        if self.held_requests:
            advice = "Look with `cw show ID`, then run `cw release` or `cw cancel ID`."
            return Verdict("warning", "Requests are held, as they may be in a loop", advice)
        return None

    def _all_is_well(self) -> Verdict:
        checks = self.supervisor.checks if self.supervisor else []
        passes = [check.at for check in checks if check.latency_ms is not None]
        if not passes:
            return Verdict("good", "Listening")
        return Verdict("good", "Working", f"A canary passed {age_of(max(passes))} ago.")


def is_debt(incident: OpenIncident) -> bool:
    """Such an incident lasts for days, while the bus works."""
    return incident.key.startswith("hotfix:")


def age_of(moment: datetime) -> str:
    return duration(max(utc_now() - moment, timedelta(0)))


def supervisor_silence(view: Overview) -> str | None:
    beats = [check.at for check in view.checks if check.name == DATABASE]
    if not beats or view.stopped:
        return "The supervisor is not running"
    if utc_now() - beats[0] > SCHEDULED_LEASE:
        return f"The supervisor last ran {age_of(beats[0])} ago"
    return None


def spell_count(count: int) -> str:
    for size, unit in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)
