"""What each page reads, beyond the snapshot. Each function returns its template's values."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

from wakebus.base.durations import parse_duration
from wakebus.base.errors import BadUsage, Refused
from wakebus.client import history
from wakebus.client.bus import Bus
from wakebus.client.history import LONGEST_SEARCH
from wakebus.client.tasks import list_tasks, spend_by_seat, task_tree
from wakebus.config.settings import check_name
from wakebus.console.dashboard.plots import latency_plot, spend_plot
from wakebus.console.dashboard.snapshot import ROWS, Snapshot
from wakebus.console.dashboard.stories import read_story
from wakebus.home.logs import session_logs
from wakebus.home.paths import Home
from wakebus.home.transcript_files import read_transcript

Values = dict[str, Any]

DAY = timedelta(days=1)
OVERVIEW_ROWS = 5
TASKS_PER_PAGE = 15
MOST_PLOTS = 6
TRANSCRIPT_LINES = 500


class Visit(NamedTuple):
    home: Home
    snapshot: Snapshot
    is_signed_in: bool
    given: Mapping[str, str]  # from the path and the query
    connect: Callable[[], Bus]  # the same connection each time

    def text(self, name: str) -> str:
        value = self.given.get(name, "").strip()
        if len(value) > LONGEST_SEARCH or "\0" in value:
            raise BadUsage(f"{name} must be text of up to {LONGEST_SEARCH} characters.")
        return value

    def number(self, name: str) -> int | None:
        if not (value := self.text(name)):
            return None
        if not (value.isascii() and value.isdigit() and len(value) <= 18 and int(value)):
            raise BadUsage(f"{name} must be a whole number from 1 up.")
        return int(value)

    def link(self, **changes: object) -> str:
        """To this page, with its filters."""
        kept = {
            name: self.given.get(name) for name in ("q", "from", "to", "kind", "state", "since")
        }
        return "?" + urlencode({name: it for name, it in (kept | changes).items() if it})

    def rows(self, per_page: int) -> slice:
        page = min(self.number("page") or 1, 10**6)
        return slice((page - 1) * per_page, page * per_page)

    def pager(self, per_page: int, total: int) -> Values:
        rows = self.rows(per_page)
        page = rows.stop // per_page
        return {
            "back": rows.start > 0 and self.link(page=page - 1),
            "forward": rows.stop < total and self.link(page=page + 1),
            "total": total,
        }


def _trees(bus: Bus, since: timedelta, rows: slice) -> Values:
    found, counts = list_tasks(bus, since, rows.stop)
    return {"tasks": [(it, task_tree(bus, it.id)) for it in found[rows]], "task_counts": counts}


def overview(visit: Visit) -> Values:
    status = visit.snapshot.status
    if status.database_error:
        return {}
    bus = visit.connect()
    of_bus = (it for it in status.budgets_by_urgency() if not (it.seat or it.request))
    values: Values = {
        "plot": spend_plot(bus, next(of_bus, None)),
        "awake": [it for it in status.seats_by_urgency() if it.state not in ("asleep", "human")],
    }
    if visit.is_signed_in:
        values["mail"] = history.search(bus.caller, limit=OVERVIEW_ROWS)[::-1]
        values |= _trees(bus, DAY, slice(0, OVERVIEW_ROWS))
    return values


def tasks(visit: Visit) -> Values:
    since = visit.text("since") or "24h"
    try:
        span = parse_duration(since)
    except ValueError as error:
        raise BadUsage(f"since: {error}.") from None
    values = _trees(visit.connect(), span, visit.rows(TASKS_PER_PAGE))
    return values | {"since": since} | visit.pager(TASKS_PER_PAGE, values["task_counts"].total())


def mail(visit: Visit) -> Values:
    if visit.text("frame"):
        return {"filters": None, "source": "/mail?frame=only"}
    before = visit.number("before")
    filters = {name: visit.text(name) for name in ("q", "from", "to", "kind", "state")}
    problem, found = None, []
    try:
        found = history.search(
            visit.connect().caller,
            filters["q"],
            sender=filters["from"] or None,
            recipient=filters["to"] or None,
            kind=filters["kind"] or None,
            state=filters["state"] or None,
            before=before,
            limit=ROWS + 1,
        )[::-1]
    except Refused as error:  # a mistyped seat, which the form lets them correct
        problem = str(error)
    return {
        "filters": filters,
        # A search for words may read all mail, so a refresh leaves its results as they are.
        "source": "/mail?frame=only" if filters["q"] else "",
        "kinds": history.KINDS,
        "states": history.STATES,
        "problem": problem,
        "mail": found[:ROWS],
        "back": before and visit.link(),
        "forward": len(found) > ROWS and visit.link(before=found[ROWS - 1].id),
    }


def message(visit: Visit) -> Values:
    story = read_story(visit.connect(), visit.number("id") or 0)
    status, pending, ids = visit.snapshot.status, visit.snapshot.approvals, story.ids
    humans = {seat.name for seat in status.seats if seat.human}
    return {
        "story": story,
        "is_tree_cut": len(story.tree.branches) >= history.MOST_CONSEQUENCES,
        "can_answer": story.mail.state == "open" and story.mail.recipient in humans,
        "approvals": [it for it in pending.values() if ids.intersection(it.requests)],
        "budgets": [it for it in status.budgets if it.request == story.mail.id],
        "is_listed_failure": any(
            (need.kind, need.id) == ("failure", story.mail.id) for need in status.needs_you
        ),
    }


def seats(visit: Visit) -> Values:
    words = visit.text("q")
    found = [
        seat
        for seat in visit.snapshot.status.seats_by_urgency()
        if words.casefold() in f"{seat.name} {seat.state} {seat.role}".casefold()
    ]
    return visit.pager(ROWS, len(found)) | {
        "q": words,
        "seats": found[visit.rows(ROWS)],
        "grants": visit.connect().approvals.grants() if visit.is_signed_in else [],
    }


def spend(visit: Visit) -> Values:
    bus, status = visit.connect(), visit.snapshot.status
    budgets = sorted(status.budgets_by_urgency(), key=lambda it: bool(it.seat or it.request))
    plotted = [it for it in budgets if it.window][:MOST_PLOTS]
    rows = visit.rows(ROWS)
    lists: dict[str, list[Any]] = {
        "budgets": [it for it in budgets if it not in plotted],
        "today": spend_by_seat(bus, DAY),
        "usage": sorted(status.usage, key=lambda it: -it.usd),
    }
    return {
        "plots": [spend_plot(bus, it) for it in plotted] or [spend_plot(bus, None)],
        **{name: items[rows] for name, items in lists.items()},
        **visit.pager(ROWS, max(map(len, lists.values()))),
    }


def health(visit: Visit) -> Values:
    is_up = not visit.snapshot.status.database_error
    return {
        "runs": sorted(visit.snapshot.runs.items(), key=lambda item: str(item[0])),
        "latency": latency_plot(visit.connect()) if is_up else None,
    }


def transcript(visit: Visit) -> Values:
    """It needs no database, since transcripts matter most when something is broken."""
    seat = visit.text("seat")
    try:
        check_name(seat, "a seat's name")
    except ValueError as error:
        raise Refused(f"{error}.") from None
    sessions = [int(log.stem) for log in session_logs(visit.home.session_log(seat, 0).parent)]
    session = visit.number("session") or max(sessions, default=0)
    lines = read_transcript(visit.home, seat, session).splitlines()
    # Paged by line number, so that an open page only ever grows at its end.
    first = visit.number("line") or max(len(lines) - TRANSCRIPT_LINES, 0) + 1
    end = first + 2 * TRANSCRIPT_LINES
    path = f"/sessions/{seat}/{session}"
    return {
        "name": seat,
        "seat": next((it for it in visit.snapshot.status.seats if it.name == seat), None),
        "session": session,
        "sessions": sessions[::-1],
        "lines": list(enumerate(lines[first - 1 : end - 1], first)),
        "source": f"{path}?line={first}" if lines else "",
        "back": first > 1 and f"{path}?line={max(first - 2 * TRANSCRIPT_LINES, 1)}",
        "forward": end <= len(lines) and f"{path}?line={end}",
    }
