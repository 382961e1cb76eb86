"""Tasks, each a request with all that it led to: their outcomes, costs, sessions and commits."""

from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from wakebus.client.bus import Bus
from wakebus.client.history import Consequence, MailLine, consequences


class Commit(NamedTuple):
    sha: str
    subject: str
    seat: str
    branch: str


class Task(NamedTuple):
    id: int
    state: str  # open, answered, failed or cancelled
    usd: Decimal  # all that it has ever cost, at list prices
    sender: str
    recipient: str
    sent_at: datetime
    seconds: float  # until it closed, or until now
    text: str  # the start of the request
    result: str | None  # the start of its answer, its failure or its latest progress
    seats: list[str]  # those that were asked, in that order
    failed_requests: list[int]  # among those that it led to
    commits: list[Commit]


class SeatSpend(NamedTuple):
    seat: str
    input_tokens: int
    output_tokens: int
    usd: Decimal


class SessionInfo(NamedTuple):
    id: int
    seat: str
    host: str
    origin: str  # boot or connect. Only a booted session has a log
    started_at: datetime
    ended_at: datetime | None
    exit_status: int | None


class Work(NamedTuple):
    usd: Decimal  # with all that the request led to
    sessions: list[SessionInfo]  # its recipient's


class Branch(NamedTuple):
    level: int  # 1 for a request that the root led to directly
    cause: int
    request: MailLine
    usd: Decimal
    sessions: list[SessionInfo]


class TaskTree(NamedTuple):
    replies: list[MailLine]
    usd: Decimal
    sessions: list[SessionInfo]
    branches: list[Branch]  # each after its cause
    commits: list[Commit]


def list_tasks(bus: Bus, since: timedelta, most: int | None) -> tuple[list[Task], Counter[str]]:
    """Those open or lately at work, and how many are in each state. Only an operator may ask.

    The failed come first, then the open, and then the dearest.
    """
    rows = bus.caller.call("list_tasks", since, most)
    tasks = [Task(*row[:-1]) for row in rows]
    return [
        it._replace(seats=list(dict.fromkeys(it.seats)), commits=[Commit(*c) for c in it.commits])
        for it in tasks
    ], Counter(rows[0][-1] if rows else {})


def spend_by_seat(bus: Bus, since: timedelta) -> list[SeatSpend]:
    """The largest first."""
    return [SeatSpend(*row) for row in bus.caller.call("list_spend", since)]


def task_tree(bus: Bus, mail_id: int) -> TaskTree:
    """What a message led to. It marks nothing read."""
    replies, led_to = consequences(bus.caller, mail_id)
    ids = [mail_id, *(it.request.id for it in led_to)]
    work = {
        request: Work(usd, list(map(_session, sessions)))
        for request, usd, sessions in bus.caller.call("work_on_requests", ids)
    }
    nothing = Work(Decimal(0), [])

    def branch(it: Consequence) -> Branch:
        return Branch(*it, *work.get(it.request.id, nothing))

    commits = [Commit(*row) for row in bus.caller.value("list_commits", mail_id)]
    return TaskTree(replies, *work.get(mail_id, nothing), list(map(branch, led_to)), commits)


def _session(row: list[Any]) -> SessionInfo:
    started, ended = row[4:6]
    return SessionInfo(*row)._replace(
        started_at=datetime.fromisoformat(started), ended_at=ended and datetime.fromisoformat(ended)
    )
