"""A worker's connection, its lease and the batch that it holds.

The worker's thread uses the connection between batches. While that thread runs the handler, a
second thread renews the lease and reconnects. `_lock` keeps them from using it at once. If the
database no longer knows the worker, the worker drops its batch and registers again.
"""

import json
import logging
import math
import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import repeat
from typing import Any

from wakebus.base.code_version import loaded_digest
from wakebus.base.errors import Unreachable, WakebusError
from wakebus.client.caller import Caller
from wakebus.client.jobs.records import Job
from wakebus.db.doorbell import Doorbell

log = logging.getLogger("wakebus.worker")

# Well inside the two seconds that rescue_jobs allows a worker to come back.
RECONNECT_EVERY = 0.25
# A renewal is also when a dead connection or another worker's death is noticed.
_LONGEST_SILENCE = 7


class Lease:
    def __init__(
        self,
        caller: Caller,
        queue: str,
        seconds: float,
        attempts: int,
        backoff: float,
        on_lost: Callable[[], object] | None,
    ) -> None:
        self.queue = queue
        self.seconds = seconds
        self.completed = 0
        self.is_lost = False
        self.valid_until = 0.0  # the earliest that the lease can run out, by this machine's clock
        self.due_at = math.inf  # when a retry or a rescue is next due

        # What has become of the batch in hand, until the database has been told.
        self.tried = 0
        self.errors: dict[int, str] = {}

        self._caller = caller
        self._terms = (queue, timedelta(seconds=seconds), attempts, timedelta(seconds=backoff))
        self._on_lost = on_lost
        self._secret: str | None = None
        self._turn = 0
        self._renew_at = 0.0
        self._doorbell: Doorbell | None = None
        self._lock = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Fails at once if the first connection does."""
        ended = threading.Event()
        keeper = threading.Thread(target=self._keep_renewing, args=(ended,), daemon=True)
        try:
            self._connect()
            keeper.start()
            yield
        finally:
            ended.set()
            with self._lock:
                self._disconnect()

    def claim(self, count: int) -> list[Job]:
        """Records the batch's results and claims the next. A count of 0 ends the lease."""
        with self._lock, self._closing_if_unreachable():
            while True:
                if self.is_lost:
                    self._forget()
                if count == 0 and self._secret is None:
                    return []
                self._connect().take()  # the claim below covers every notification so far
                outcome = (self._turn, self.tried, json.dumps(self.errors))
                if rows := self._call("claim_jobs", self._secret, *outcome, count):
                    self.completed += self.tried - len(self.errors)
                    self.tried, self.errors = 0, {}
                    [(batch, pause)] = rows
                    self.due_at = time.monotonic() + (pause or math.inf)
                    if batch is None:
                        return []
                    if batch := batch or self._read_batch():
                        self._turn, ids, attempts, bodies = batch
                        return list(map(Job, ids, repeat(self.queue), bodies, attempts))
                self.is_lost = True

    def wait(self, deadline: float, stop_fd: int) -> list[Job]:
        """Sleeps until there is a reason to claim, or returns a job that an enqueue hands over."""
        with self._lock, self._closing_if_unreachable():
            doorbell = self._connect()
            # Only the database knows the secret, so only it can have sent this.
            handover = f"{self._secret} {self._turn + 1} "
            deadline = min(deadline, self.due_at, self._renew_at)
            poller = select.poll()
            for fd in (doorbell.fd, stop_fd):
                poller.register(fd, select.POLLIN)
            if not (rings := doorbell.take()):
                poller.poll(max(deadline - time.monotonic(), 0) * 1000)
                rings = doorbell.take()
            for ring in rings:
                if ring.startswith(handover) and time.monotonic() < self.valid_until:
                    job_id, _, body = ring[len(handover) :].partition(" ")
                    self._turn += 1
                    return [Job(int(job_id), self.queue, body, 1)]
            return []

    def confirm(self) -> bool:
        """Whether the batch is still ours, after a silence as long as the lease."""
        with self._lock, suppress(Unreachable):
            self._renew()
        return time.monotonic() < self.valid_until

    def _read_batch(self) -> Any:
        rows = self._caller.call("read_batch", self._secret, on=self._connect().connection)
        return rows[0][0] if rows else None

    def _keep_renewing(self, ended: threading.Event) -> None:
        while not ended.wait(RECONNECT_EVERY):
            if self._lock.acquire(blocking=False):
                try:
                    if not ended.is_set():
                        self._renew()
                except Unreachable:
                    pass
                finally:
                    self._lock.release()

    def _renew(self) -> None:
        if self.is_lost or self._secret is None:
            return
        try:
            with self._closing_if_unreachable():
                self._connect().receive()  # finds out if the server has hung up
                if time.monotonic() < self._renew_at:
                    return
                is_ours = self._call("renew_worker", self._secret)[0][0]
        except Unreachable:
            raise
        except WakebusError:  # its token was revoked, which the next claim will report
            is_ours = False
        if not is_ours:
            self.is_lost, self.valid_until = True, 0
            if self._on_lost:
                self._on_lost()

    def _call(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        """For the SQL functions that also renew the lease."""
        assert self._doorbell
        now = time.monotonic()
        rows = self._caller.call(function, *arguments, on=self._doorbell.connection)
        self.valid_until = now + self.seconds
        self._renew_at = now + min(self.seconds / 3, _LONGEST_SILENCE)
        return rows

    def _connect(self) -> Doorbell:
        if self._doorbell is None:
            self._doorbell = Doorbell(self._caller.listen_url, "wakebus_jobs", "wakebus worker")
            self._doorbell.connection.prepare_threshold = 0  # Doorbell has ruled out a pooler
            if self._secret is None:
                self._secret = self._call("start_worker", *self._terms, loaded_digest())[0][0]
            elif not self._call("attach_worker", self._secret)[0][0]:
                self.valid_until = self._renew_at = 0
        return self._doorbell

    @contextmanager
    def _closing_if_unreachable(self) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._doorbell:
            self._doorbell.close()
            self._doorbell = None

    def _forget(self) -> None:
        if self.tried:
            log.warning("The lease on %s was lost, so the work in hand did not count.", self.queue)
        self._disconnect()
        self._secret, self._turn, self.is_lost = None, 0, False
        self.tried, self.errors = 0, {}
