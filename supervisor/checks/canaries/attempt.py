"""One attempt of a canary: its hidden seats, its mail, and waiting for each stage in turn.

It polls the tables, since the doorbell is one of the things under test.
"""

import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from wakebus.base.durations import spell_duration
from wakebus.client.bus import Bus
from wakebus.supervisor.checks.canaries import stages
from wakebus.supervisor.checks.canaries.stages import Miss, Stage, errors_miss
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.schedule import poll

# How long the listener gets to end a canary's process before the seat is removed anyway.
_EXIT_SECONDS = 2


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


class Attempt:
    def __init__(
        self, context: Context, database: Database, host: str | None, grace: timedelta
    ) -> None:
        self.context = context
        self.database = database
        self.host = host
        self.grace = grace
        self.nonce = secrets.token_hex(8)
        # No configured seat can have these names.
        self.seat, self.asker = f"_canary-{self.nonce}", f"_asker-{self.nonce}"
        self.lifetime = 4 * grace + timedelta(minutes=1)
        self._deadline = 0.0

    def open_seat(self, *, paused: bool = False) -> None:
        self.database.rows("open_canary_seat", self.seat, self.host, False, paused, self.lifetime)

    def open_asker(self) -> None:
        self.database.rows("open_canary_seat", self.asker, self.host, True, False, self.lifetime)

    def ask(self, body: str, *, to: str = "", remind_after: timedelta | None = None) -> int:
        """Sends a request. All of its stages must then pass within one grace period."""
        self.open_asker()
        self._deadline = time.monotonic() + self.grace.total_seconds()
        with errors_miss(stages.SEND), self.bus() as bus:
            return bus.handoff(to or self.seat, body, remind_after=remind_after).id

    def bus(self) -> Bus:
        """The ordinary client, acting as the asker."""
        location = self.context.location
        return Bus.connect(location.url, listen_url=location.listen_url, as_seat=self.asker)

    def progress(self, request: int) -> Progress:
        if self.context.stopping.is_set():
            raise Excused("the supervisor was stopped")
        rows = self.database.rows("canary_progress", request)
        if not rows:
            raise Excused("the run outlived its seat, as when this host sleeps")
        return Progress(*rows[0])

    def expect[T](
        self, request: int, stage: Stage, what: str, pick: Callable[[Progress], T | None]
    ) -> T:
        left = self._deadline - time.monotonic()
        if value := poll(lambda: pick(self.progress(request)), left):
            return value
        trouble = self.progress(request).trouble
        why = f"{what} within {spell_duration(self.grace.total_seconds())}"
        raise Miss(stage, f"{why} ({trouble})" if trouble else why)

    def expect_ack(self, request: int) -> timedelta:
        return self.expect(request, stages.ACK, "no ack came", lambda seen: seen.ack_after)

    def expect_boot(self, request: int) -> None:
        self.expect_ack(request)
        self.expect(request, stages.LEASE, "no lease was taken", lambda seen: seen.session)
        self.expect(request, stages.START, "no process read the request", lambda it: it.was_read)

    def ask_for_nonce(self) -> timedelta:
        """A whole round trip through a booted session. Returns its latency."""
        request = self.ask(f"answer {self.nonce}")
        self.expect_boot(request)
        latency = self.expect(request, stages.ANSWER, "no answer came", lambda it: it.answer_after)
        seen = self.progress(request)
        if seen.answer != self.nonce or not seen.answered_by_boot:
            why = "the answer was not the nonce, from the session that holds the lease"
            raise Miss(stages.ANSWER, why)
        return latency

    def close(self) -> None:
        poll(lambda: not self.database.value("stop_canary_seat", self.seat), _EXIT_SECONDS)
        self.database.rows("close_canary_seats", [self.seat, self.asker])
