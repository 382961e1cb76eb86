"""One look at the bus, for `cw status` and the page."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from wakebus.base.amounts import Amount, spell_usd
from wakebus.base.errors import Refused, Unreachable
from wakebus.client.bus import Bus
from wakebus.client.checkouts.unmerged import UnfinishedWork, unfinished_work
from wakebus.client.history import MailLine
from wakebus.client.jobs.records import QueueInfo
from wakebus.client.needs import Kind, Need, read_needs
from wakebus.client.records import ScheduleInfo
from wakebus.client.spending import BudgetStatus, SeatUsage, Usage
from wakebus.config import find_config
from wakebus.console import needs
from wakebus.console.signatures import gated_repositories, unsigned_rfcs
from wakebus.db.calls import call
from wakebus.home.location import locate
from wakebus.home.paths import Home
from wakebus.home.session_notes import refuse_inside_session
from wakebus.sessions.leftovers import Leftover, find_leftovers
from wakebus.supervisor.database import HostState
from wakebus.supervisor.overview import Overview, overview

# These engines report no usage, so what they spend is unknown.
UNMETERED = {"zulu"}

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
    usd: Decimal | None  # at list prices. None if its engine reports no usage


class HostStatus(NamedTuple):
    host: str
    state: HostState
    pid: int
    started_at: datetime
    heartbeat_at: datetime


class CanaryStatus(NamedTuple):
    """A canary that is expected to pass, and its last run that was not skipped, if any."""

    name: str
    host: str | None
    max_age: float
    age: float | None
    status: str | None
    stage: str | None


class Status(Struct):
    database_error: str | None = None
    needs_you: list[Need] = []  # the first of each kind
    need_counts: Counter[Kind] = field(default_factory=Counter)
    hosts: list[HostStatus] = []
    seats: list[SeatStatus] = []
    requests: list[MailLine] = []  # the first of the open ones: those held, then the oldest
    open_requests: int = 0
    held_requests: int = 0
    oldest_request_age: float = 0
    queues: list[QueueInfo] = []
    schedules: list[ScheduleInfo] = []
    budgets: list[BudgetStatus] = []
    usage: list[SeatUsage] = []  # by seat and model
    # These are None for a session, and where there is no wakebus.yaml.
    canaries: list[CanaryStatus] | None = None
    leftovers: list[Leftover] | None = None  # on this host
    unfinished_work: list[UnfinishedWork] | None = None  # in this host's worktrees
    supervisor: Overview | None = None
    supervisor_error: str | None = None

    def read_bus(self, bus: Bus, most_requests: int | None) -> None:
        ask = bus.caller.call
        self.budgets, self.usage = bus.spending.budgets(), bus.spending.by_seat()
        self.schedules = bus.schedules()
        if bus.caller.is_owner:  # An agent could take the list for its own.
            found, self.need_counts = read_needs(bus, self.budgets, most_requests)
            self.needs_you = needs.in_order(found)
        seats = _with_usage(ask("list_seats"), self.usage)
        hosts = [HostStatus(*row) for row in ask("list_hosts")]
        requests = ask("list_open_requests", most_requests)
        self.queues, self.seats, self.hosts = bus.queues(), seats, hosts
        self.requests = [MailLine.from_json(row[3]) for row in requests]
        if requests:
            self.open_requests, self.held_requests, self.oldest_request_age, _ = requests[0]

    def read_canaries(self, bus: Bus) -> None:
        rows = call(bus.caller.connection, "expected_canaries", [])
        self.canaries = [CanaryStatus(*row) for row in rows]

    def read_supervisor(self, home: Home) -> None:
        """And all else that only this host's files hold. Call it after `read_bus`."""
        self.needs_you = [needs.with_output(need, home) for need in self.needs_you]
        try:
            self.supervisor = overview(home)
        except Refused as error:
            self.supervisor_error = str(error)
            return
        found = needs.of_supervisor(self.supervisor, has_database=not self.database_error)
        if config_path := home.owner():
            # From the checks' names, since parsing a large team's file is slow.
            names = (check.name.partition(":") for check in self.supervisor.checks)
            listed = (Path(repo) for kind, _, repo in names if kind == "debt")
            found += unsigned_rfcs(gated_repositories(config_path, listed))
        self.needs_you = needs.in_order([*self.needs_you, *found])
        self.need_counts.update(need.kind for need in found)

    @property
    def listeners(self) -> list[HostStatus]:
        return [host for host in self.hosts if host.state == "listening"]

    def budgets_by_urgency(self) -> list[BudgetStatus]:
        return sorted(self.budgets, key=lambda it: (not it.exhausted, -it.spent / it.limit))

    def seats_by_urgency(self) -> list[SeatStatus]:
        """Within a state, those that have spent most come first."""
        return sorted(
            self.seats, key=lambda s: (STATES.index(s.state), -(s.usd or 0), -s.output_tokens)
        )

    def seat_counts(self) -> dict[str, int]:
        states = [seat.state for seat in self.seats]
        return {state: states.count(state) for state in STATES}


def _with_usage(rows: list[tuple[Any, ...]], usage: list[SeatUsage]) -> list[SeatStatus]:
    totals: dict[str, Usage] = {}
    for it in usage:
        so_far = totals.get(it.seat, Usage())
        totals[it.seat] = Usage(
            so_far.input_tokens + it.input_tokens,
            so_far.output_tokens + it.output_tokens,
            so_far.usd + it.usd,
        )
    nothing = Usage()
    seats = [SeatStatus._make((*row, *totals.get(row[0], nothing))) for row in rows]
    return [seat._replace(usd=None) if seat.engine in UNMETERED else seat for seat in seats]


def read_status(as_seat: str | None, most_requests: int | None) -> Status:
    """As much as the caller may see. A database that is down is part of the status."""
    status, is_operator = Status(), False
    with suppress(Refused):
        refuse_inside_session()
        is_operator = find_config() is not None
    try:
        with Bus.connect(as_seat=as_seat) as bus:
            status.read_bus(bus, most_requests)
            if is_operator:
                status.read_canaries(bus)
    except Unreachable as error:
        status.database_error = str(error)
    if is_operator:
        location = locate()
        status.read_supervisor(location.home)
        status.leftovers = find_leftovers(location)
        status.unfinished_work = unfinished_work(location.home)
    return status


def spell_spend(seat: SeatStatus) -> str:
    if seat.usd is None:
        return "unmetered"
    return spell_usd(seat.usd) if seat.usd else ""


def spell_budget(budget: BudgetStatus) -> str:
    return f"{Amount(budget.unit, budget.spent)} of {Amount(budget.unit, budget.limit)}"


def spell_count(count: int) -> str:
    for size, unit in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)
