"""What the team did in a stretch of time, for `cw report`."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from wakebus.base.errors import Unreachable
from wakebus.client.bus import Bus
from wakebus.client.tasks import SeatSpend, Task, list_tasks, spend_by_seat
from wakebus.console.status import Status, read_status
from wakebus.home.location import locate
from wakebus.home.session_notes import refuse_inside_session
from wakebus.supervisor.store import Store


class PastIncident(NamedTuple):
    title: str
    start: datetime
    end: datetime | None
    times: int  # how often it opened
    url: str | None


class Report(NamedTuple):
    since: datetime
    status: Status
    tasks: list[Task]
    task_counts: Counter[str]
    spend: list[SeatSpend]
    incidents: list[PastIncident]


def _incidents(since: datetime) -> list[PastIncident]:
    """Newest first."""
    found = [
        PastIncident(it.problem.title, spans[0].start, spans[-1].end, len(spans), it.issue_url)
        for it in Store.of(locate().home).read().incidents
        if (spans := [span for span in it.spans if not span.end or span.end > since])
    ]
    return sorted(found, key=lambda incident: incident.start, reverse=True)


def read_report(as_seat: str | None, period: timedelta, most: int | None) -> Report:
    refuse_inside_session()
    since = datetime.now(UTC) - period
    status = read_status(as_seat, most)
    if status.database_error:
        raise Unreachable(status.database_error)
    with Bus.connect(as_seat=as_seat) as bus:
        tasks, counts = list_tasks(bus, period, most)
        spend = spend_by_seat(bus, period)
    return Report(
        since, status, tasks, counts, spend, _incidents(since) if status.supervisor else []
    )
