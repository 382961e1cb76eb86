"""One attempt of a canary: its hidden seats, its mail, and waiting for each stage in turn.

It polls the tables, since the doorbell is one of the things under test.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple, TypeVar

from wakebus.base.errors import Refused
from wakebus.client.bus import Bus
from wakebus.db.connection import NotInstalled
from wakebus.supervisor.schedule import poll
from wakebus.supervisor.text import duration
from wakebus.supervisor.watch import Database, Watch

T = TypeVar("T")

# How long the listener gets to end a canary's process before the seat is removed anyway.
_EXIT_SECONDS = 2


class Miss(Exception):
    def __init__(self, stage: str, why: str) -> None:
        super().__init__(why)
        self.stage = stage


class Excused(Exception):
    """The canary cannot tell anything just now."""


class Progress(NamedTuple):
    ack_after: timedelta | None
    session: int | None
    was_read: bool
    session_ended: bool
    reminders: int
    reminder_after: timedelta | None
    sender_told: int
    answer: str | None
    answer_after: timedelta | None
    answered_by_boot: bool
    outcome: str | None
    trouble: str | None


@contextmanager
def stage(name: str) -> Iterator[None]:
    """An error that the database answers with is a miss. Losing the database is not."""
    try:
        yield
    except (Refused, NotInstalled) as error:
        raise Miss(name, str(error)) from error


class Trial:
    def __init__(
        self, watch: Watch, database: Database, host: str | None, grace: timedelta
    ) -> None:
        self.watch = watch
        self.database = database
        self.host = host
        self.grace = grace
        self.nonce = secrets.token_hex(8)
        # No configured seat can have these names.
        self.seat, self.asker = f"_canary-{self.nonce}", f"_asker-{self.nonce}"
        self.lifetime = 4 * grace + timedelta(minutes=1)
        self._deadline = 0.0

    def open(self, *, paused: bool = False) -> None:
        self.database.rows("open_canary_seat", self.seat, self.host, False, paused, self.lifetime)

    def open_asker(self) -> None:
        self.database.rows("open_canary_seat", self.asker, self.host, True, False, self.lifetime)

    def ask(self, body: str, *, to: str = "", remind_after: timedelta | None = None) -> int:
        """Sends a request, whose stages then share one grace."""
        self.open_asker()
        self._deadline = time.monotonic() + self.grace.total_seconds()
        with stage("send"), self.bus() as bus:
            return bus.handoff(to or self.seat, body, remind_after=remind_after).id

    def bus(self) -> Bus:
        """The ordinary client, acting as the asker."""
        location = self.watch.location
        return Bus.connect(location.url, listen_url=location.listen_url, as_seat=self.asker)

    def progress(self, request: int) -> Progress:
        if self.watch.stopping.is_set():
            raise Excused("the supervisor was stopped")
        rows = self.database.rows("canary_progress", request)
        if not rows:
            raise Excused("the run outlived its seat, as when this host sleeps")
        return Progress(*rows[0])

    def expect(self, request: int, name: str, what: str, pick: Callable[[Progress], T | None]) -> T:
        left = self._deadline - time.monotonic()
        if value := poll(lambda: pick(self.progress(request)), left):
            return value
        trouble = self.progress(request).trouble
        why = f"{what} within {duration(self.grace)}"
        raise Miss(name, f"{why} ({trouble})" if trouble else why)

    def close(self) -> None:
        poll(lambda: not self.database.value("stop_canary_seat", self.seat), _EXIT_SECONDS)
        self.database.rows("close_canary_seats", [self.seat, self.asker])
