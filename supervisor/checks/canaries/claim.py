"""The claim canary: two real workers compete for jobs, and each job must run exactly once.

No listener has a part in claiming, so it runs once for the bus and not for each host.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from wakebus.base.durations import spell_duration
from wakebus.client.jobs.records import Handler
from wakebus.supervisor.checks.canaries.attempt import Attempt
from wakebus.supervisor.checks.canaries.running import Canary
from wakebus.supervisor.checks.canaries.stages import RESTORE_SQL, Miss, Stage, errors_miss
from wakebus.supervisor.schedule import poll

CLAIM = Stage("claim", "claim", "Jobs are not claimed exactly once and completed", RESTORE_SQL)
WORKERS = 2
# An idle worker looks for itself every 7 s, which would hide a push that never came.
LONGEST_PUSH = timedelta(seconds=5)


def _attempt(attempt: Attempt) -> timedelta:
    attempt.open_asker()
    queue = f".{attempt.asker}"
    handled: list[tuple[str, float]] = []

    def expect(count: int, grace: timedelta, which: str) -> None:
        if not poll(lambda: len(handled) >= count, grace.total_seconds()):
            raise Miss(
                CLAIM, f"{which} was not claimed within {spell_duration(grace.total_seconds())}"
            )

    with errors_miss(CLAIM), attempt.bus() as bus:
        bodies = [f"queued {attempt.nonce}", f"pushed {attempt.nonce}"]
        bus.enqueue(queue, bodies[0])
        with _workers(attempt, queue, lambda job: handled.append((job.body, time.monotonic()))):
            expect(1, attempt.grace, "a waiting job")
            poll(lambda: not bus.jobs(queue), attempt.grace.total_seconds())
            sent_at = time.monotonic()
            bus.enqueue(queue, bodies[1])
            expect(2, min(attempt.grace, LONGEST_PUSH), "a job for an idle worker")
        if [body for body, _ in handled] != bodies:
            raise Miss(CLAIM, f"2 jobs were claimed {len(handled)} times, or not as sent")
        if bus.jobs(queue):
            raise Miss(CLAIM, "a job that was done is not recorded as completed")
    return timedelta(seconds=handled[1][1] - sent_at)


@contextmanager
def _workers(attempt: Attempt, queue: str, handler: Handler) -> Iterator[None]:
    """If a worker fails, its error is raised in place of the Miss that it caused."""
    with ExitStack() as stack:
        buses = [stack.enter_context(attempt.bus()) for _ in range(WORKERS)]
        workers = [bus.worker(queue, handler, timeout=attempt.lifetime) for bus in buses]
        pool = stack.enter_context(ThreadPoolExecutor(WORKERS))
        runs = [pool.submit(worker.run) for worker in workers]
        try:
            yield
        finally:
            for worker in workers:
                worker.stop()
            for finished in runs:
                finished.result()


CANARY = Canary("claim", _attempt, lambda settings: settings.claim, on_each_host=False)
