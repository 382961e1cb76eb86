"""The worker's loop: claim, call the handler, sleep when there is nothing, and stop cleanly."""

import itertools
import math
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from traceback import format_exception_only
from types import CoroutineType

from wakebus.base.errors import BadUsage, Unreachable, WakebusError
from wakebus.base.text import printable
from wakebus.client.jobs.lease import RECONNECT_EVERY, Lease, log
from wakebus.client.jobs.records import Handler, Job

BATCH_LIMIT = 10_000
_ERROR_LIMIT = 4000


class CannotWork(BadUsage):
    """Raised by a handler when the worker is at fault. The worker stops and returns the job."""


class Worker:
    def __init__(
        self,
        lease: Lease,
        handler: Handler,
        batch: int,
        limit: int | None,
        timeout: float | None,
        until_empty: bool,
    ) -> None:
        if not 1 <= batch <= BATCH_LIMIT:
            raise BadUsage(f"A batch holds from 1 to {BATCH_LIMIT} jobs.")
        self._lease, self._handler, self._batch = lease, handler, batch
        self._left = math.inf if limit is None else limit
        self._timeout = math.inf if timeout is None else timeout
        self._until_empty = until_empty
        self._stop_at = math.inf
        self._alarm: socket.socket | None = None

    def run(self) -> int:
        """Works until it is stopped, and returns how many jobs it completed."""
        self._stop_at = min(self._stop_at, time.monotonic() + self._timeout)
        alarm, self._alarm = socket.socketpair()
        with alarm, self._alarm, self._stopped_by_signals(), self._lease.held():
            try:
                self._work(alarm.fileno())
            finally:
                self._leave()
        return self._lease.completed

    def stop(self) -> None:
        """Lets the job in hand finish, and returns the rest of its batch to the queue."""
        self._stop_at = 0
        if self._alarm:
            with suppress(OSError):  # it has stopped already
                self._alarm.send(b"!")

    def _work(self, alarm: int) -> None:
        lease = self._lease
        is_connected = True
        while self._left > 0 and time.monotonic() < self._stop_at:
            try:
                if not (jobs := lease.claim(int(min(self._batch, self._left)))):
                    if self._until_empty and lease.due_at == math.inf:
                        return
                    is_connected = True
                    jobs = lease.wait(self._stop_at, alarm)
            except Unreachable as error:
                if is_connected:
                    log.warning("%s Waiting for it.", error)
                else:
                    time.sleep(RECONNECT_EVERY)
                is_connected = False
            else:
                is_connected = True
                self._handle(jobs)

    def _handle(self, jobs: list[Job]) -> None:
        lease, handler = self._lease, self._handler
        for job in jobs:
            now = time.monotonic()
            if now >= self._stop_at or (now >= lease.valid_until and not lease.confirm()):
                break
            try:
                if type(result := handler(job)) is CoroutineType:
                    result.close()
                    raise CannotWork("The handler is async, and never ran. Wrap it in asyncio.run.")
            except KeyboardInterrupt, CannotWork:
                raise  # no fault of the job's, which goes back as if never claimed
            except BaseException as error:
                self._record_failure(job, error)
                if not isinstance(error, Exception):
                    raise
            else:
                lease.tried += 1
        self._left -= lease.tried

    def _record_failure(self, job: Job, error: BaseException) -> None:
        is_expected = isinstance(error, WakebusError)
        text = str(error) if is_expected else "".join(format_exception_only(error)).strip()
        # Postgres can store neither a NUL nor a lone surrogate.
        text = printable(text[:_ERROR_LIMIT]).encode(errors="backslashreplace").decode()
        self._lease.errors[job.id] = text
        self._lease.tried += 1
        log.warning(
            *("Job %d failed on attempt %d: %s", job.id, job.attempt, text.partition("\n")[0]),
            exc_info=None if is_expected else error,
        )

    def _leave(self) -> None:
        """Waits out a short outage to record finished jobs, which would otherwise run again."""
        give_up_at = time.monotonic() + min(self._lease.seconds, 30)
        while True:
            try:
                self._lease.claim(0)
                return
            except Unreachable as error:
                if not self._lease.tried:
                    return
                if time.monotonic() > give_up_at:
                    message = f"Finished work went unrecorded, and will run again. {error}"
                    raise Unreachable(message) from None
                time.sleep(RECONNECT_EVERY)

    @contextmanager
    def _stopped_by_signals(self) -> Iterator[None]:
        """The first SIGTERM or Ctrl-C stops the worker, and a second interrupts the handler."""

        earlier = itertools.count()  # atomic, since one handler can interrupt another

        def on_signal(*_: object) -> None:
            if next(earlier):
                raise KeyboardInterrupt
            self.stop()

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
        previous = {number: signal.signal(number, on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
