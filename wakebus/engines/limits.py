"""When a booted turn must end: by the bus's ruling, or by the clock."""

import os
import signal
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from threading import Thread

from wakebus.base.durations import spell_duration
from wakebus.base.errors import Unreachable, WakebusError
from wakebus.base.processes import is_readable
from wakebus.client.session import TURNS_CHANNEL
from wakebus.db.doorbell import Doorbell
from wakebus.engines.events import Cause, Ended, Retrying
from wakebus.engines.meter import Meter
from wakebus.engines.prices import load_price_list
from wakebus.engines.reports import Reporter

# Longer than the engines' own timeouts for a stalled stream, so that they retry first.
SILENCE_SECONDS = 600
# How long a budgeted turn stays paused for a database that does not answer.
DATABASE_WAIT_SECONDS = 60
RETRY_SECONDS = 1
# Connecting takes CPU from engines that are starting. For this long, the listener listens instead.
RELAYED_SECONDS = 5
# An engine that would wait longer than this to retry is ended, and booted again at that time.
LONGEST_RETRY_WAIT = timedelta(seconds=60)


class Limits:
    """It can be passed to `select`, and is readable when `check` may have news."""

    def __init__(
        self, reporter: Reporter, meter: Meter, max_turn: float, relay: int | None
    ) -> None:
        """`relay` becomes readable when the listener hears the bell, or can no longer listen."""
        self._relay = relay
        self._reporter = reporter
        self._meter = meter
        self._max_turn = max_turn
        self._has_rung = False
        self._is_listening = False
        self._read_end, self._write_end = os.pipe()
        os.set_blocking(self._read_end, False)
        os.set_blocking(self._write_end, False)
        self.is_terminated = False
        # After a halt: what the turn's other work goes on with.
        self.next_prompt: str | None = None
        self.begin_turn()
        self.restart_clock()

    def fileno(self) -> int:
        return self._read_end

    def begin_turn(self) -> None:
        self._last_heard = time.monotonic()
        self.next_prompt = None

    def restart_clock(self) -> None:
        """For new mail. A turn that goes on after an interruption gets no more time."""
        self._began = time.monotonic()

    def listen(self) -> None:
        """Call it once the engine has been started, so that connecting delays nothing."""
        if not self._is_listening:
            self._is_listening = True
            signal.signal(signal.SIGTERM, self._on_terminate)
            Thread(target=self._listen, daemon=True).start()

    def note_activity(self) -> None:
        self._last_heard = time.monotonic()

    def check(self, *, may_be_silent: bool) -> Ended | None:
        with suppress(BlockingIOError):
            os.read(self._read_end, 4096)
        if self.is_terminated:
            return Ended(Cause.HALTED, "The session was stopped.")
        if self._has_rung:
            self._has_rung = False
            with suppress(Unreachable):  # The bell rings again when the database is back.
                if halt := self._ask():
                    return halt
        now = time.monotonic()
        if now - self._began >= self._max_turn:
            limit = spell_duration(self._max_turn)
            return Ended(Cause.CAP, f"the turn was ended after {limit}, which is its max_turn")
        if not may_be_silent and now - self._last_heard >= SILENCE_SECONDS:
            silence = spell_duration(SILENCE_SECONDS)
            return Ended(Cause.FAILED, f"it was silent for {silence} outside a tool call")
        return None

    def after_call(self) -> Ended | None:
        """The engine does not go on until this returns."""
        deadline = time.monotonic() + DATABASE_WAIT_SECONDS
        while True:
            try:
                return self._ask()
            except Unreachable as error:
                if not self._meter.is_budgeted or self.is_terminated:
                    return None
                if time.monotonic() >= deadline:
                    return Ended(Cause.FAILED, f"its budget could not be checked. {error}")
                time.sleep(RETRY_SECONDS)

    def after_turn(self) -> None:
        """Records the calls that were reported as the engine ended."""
        if self._meter.has_unrecorded_calls:
            with suppress(Unreachable):
                self._ask()

    def after_retry(self, retrying: Retrying) -> Ended | None:
        if retrying.at and retrying.at - datetime.now(UTC) > LONGEST_RETRY_WAIT:
            return Ended(Cause.USAGE_LIMIT, retrying.error, retrying.at)
        return None

    def _ask(self) -> Ended | None:
        try:
            ruling = self._meter.ruling()
        except Unreachable:
            raise
        except WakebusError as error:  # The session has lost its seat, so nothing would count.
            return Ended(Cause.FAILED, str(error))
        self.next_prompt = ruling.prompt if ruling.halt else self.next_prompt
        return Ended(Cause.HALTED, ruling.halt) if ruling.halt else None

    def _listen(self) -> None:
        load_price_list()
        if self._relay is not None:
            is_readable(self._relay, RELAYED_SECONDS)
        while True:
            with suppress(WakebusError):
                bus = self._reporter.bus
                name = f"wakebus turn of {bus.seat}"
                with closing(Doorbell(bus.caller.listen_url, TURNS_CHANNEL, name)) as bell:
                    self._ring()  # for what happened before it listened
                    while True:
                        if bell.wait(3600):
                            self._ring()
            self._ring()  # Where LISTEN does not work, as behind a pooler, this amounts to polling.
            time.sleep(RETRY_SECONDS)

    def _ring(self) -> None:
        self._has_rung = True
        with suppress(BlockingIOError):
            os.write(self._write_end, b"!")

    def _on_terminate(self, *_: object) -> None:
        self.is_terminated = True
        self._ring()
