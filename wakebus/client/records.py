"""What the client returns, and the error that carries mail."""

from datetime import datetime
from typing import NamedTuple

from wakebus.base.errors import Refused


class Sent(NamedTuple):
    id: int
    kind: str
    recipient: str
    repeated: bool  # the idempotency key had already sent it
    note: str | None  # something that the sender should know, such as that no listener runs


class Mail(NamedTuple):
    id: int
    kind: str
    sender: str
    recipient: str
    body: str
    reply_to: int | None
    sent_at: datetime
    age: float  # seconds, by the database's clock
    from_human: bool
    again: bool  # an earlier session read it and was interrupted
    state: str | None  # of a request: open, held, answered, failed or cancelled


class Event(NamedTuple):
    event: str
    at: datetime
    mail: int | None  # the ack, reminder, answer or failure


class Teammate(NamedTuple):
    name: str
    human: bool
    role: str
    state: str
    reason: str | None
    host: str | None
    pid: int | None


class ScheduleInfo(NamedTuple):
    name: str
    recipient: str
    cron: str
    timezone: str
    next_at: datetime | None
    last_request: int | None
    skipped: int  # runs in a row that were not sent, because the last request was still open


class ListenerInfo(NamedTuple):
    host: str
    pid: int
    started_at: datetime
    heartbeat_at: datetime


class RequestFailed(Refused):
    """A request that was waited for ended without an answer."""

    def __init__(self, message: str, mail: Mail) -> None:
        super().__init__(message)
        self.mail = mail
