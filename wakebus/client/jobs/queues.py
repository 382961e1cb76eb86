"""The job queues' part of `Bus`."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import psycopg

from wakebus.base.errors import Refused
from wakebus.base.text import checked_body
from wakebus.client.caller import Caller
from wakebus.client.jobs.records import Handler, JobInfo, JobState, QueueInfo
lazy from wakebus.client.jobs.lease import Lease
lazy from wakebus.client.jobs.worker import Worker

ENQUEUE_LIMIT = 100_000
ENQUEUE_CHARACTERS = 64 << 20


class Queues:
    caller: Caller

    def enqueue(
        self, queue: str, *bodies: str, connection: psycopg.Connection[Any] | None = None
    ) -> list[int]:
        """Adds a job for each body, all or none, and returns their ids.

        With `connection`, that is part of the connection's transaction.
        """
        if len(bodies) == 1:
            is_alone = connection is None and not self.caller.in_transaction
            body = checked_body(bodies[0])
            return list(self.caller.call("enqueue", queue, body, is_alone, on=connection)[0])
        if len(bodies) > ENQUEUE_LIMIT or sum(map(len, bodies)) > ENQUEUE_CHARACTERS:
            raise Refused(
                f"One enqueue takes up to {ENQUEUE_LIMIT:,} jobs and 64 Mi characters. "
                "Make several, inside `with bus.transaction():` if they belong together."
            )
        checked = [checked_body(body) for body in bodies]
        return list(self.caller.call("enqueue_all", queue, checked, on=connection)[0][0])

    def work(self, queue: str, handler: Handler, batch: int = 1, **options: Any) -> int:
        """Calls `handler` for each job: returning completes it, and raising has it retried.

        Runs until SIGTERM or Ctrl-C, and returns how many jobs it completed. See `worker`.
        """
        return self.worker(queue, handler, batch, **options).run()

    def worker(
        self,
        queue: str,
        handler: Handler,
        batch: int = 1,
        *,
        attempts: int = 5,
        backoff: float | timedelta = 1,
        lease: float | timedelta = 30,
        limit: int | None = None,
        timeout: float | timedelta | None = None,
        until_empty: bool = False,
        on_lost: Callable[[], object] | None = None,
    ) -> Worker:
        """A worker to `run()`, and to `stop()` from any thread.

        It stops by itself once it has tried `limit` jobs, once `timeout` has passed, or with
        `until_empty` once no job is left to wait for. `on_lost` is called, from another thread,
        if the job in hand turns out to have been taken away. Numbers are seconds.
        """
        held = Lease(self.caller, queue, _seconds(lease), attempts, _seconds(backoff), on_lost)
        seconds = None if timeout is None else _seconds(timeout)
        return Worker(held, handler, batch, limit, seconds, until_empty)

    def queues(self) -> list[QueueInfo]:
        """Those that have jobs or workers, unless the name starts with a dot."""
        return [QueueInfo(*row) for row in self.caller.call("list_queues")]

    def jobs(self, queue: str, state: JobState | None = None, limit: int = 100) -> list[JobInfo]:
        """The oldest jobs on a queue. Completed ones are not kept."""
        return [JobInfo(*row) for row in self.caller.call("list_jobs", queue, state, None, limit)]

    def job(self, queue: str, job_id: int) -> JobInfo | None:
        """None once it is completed or dropped."""
        rows = self.caller.call("list_jobs", queue, None, [job_id], 1)
        return JobInfo(*rows[0]) if rows else None

    def retry_jobs(self, queue: str, ids: Sequence[int] | None = None) -> int:
        """Gives those failed jobs, or all, a fresh set of attempts. Returns how many."""
        return int(self.caller.value("retry_jobs", queue, ids if ids is None else list(ids)))

    def drop_jobs(self, queue: str, ids: Sequence[int] | None = None) -> int:
        """Drops those jobs, or all failed ones. Returns how many."""
        return int(self.caller.value("drop_jobs", queue, ids if ids is None else list(ids)))

    def drop_queue(self, queue: str) -> int:
        """Drops every job on it, running ones too. Returns how many."""
        return int(self.caller.value("drop_queue", queue))


def _seconds(duration: float | timedelta) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration
