"""The claim canary: two real workers compete for jobs, and each job must run exactly once.

No listener has a part in claiming, so it runs once for the bus and not for each host.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from wakebus.client.jobs.records import Handler
from wakebus.supervisor import canaries
from wakebus.supervisor.results import Result
from wakebus.supervisor.schedule import poll
from wakebus.supervisor.text import duration
from wakebus.supervisor.trial import Miss, Trial, stage
from wakebus.supervisor.watch import Watch

WORKERS = 2
# An idle worker looks for itself every 7 s, which would hide a push that never came.
LONGEST_PUSH = timedelta(seconds=5)


def run(watch: Watch) -> Result:
    grace = watch.settings.canaries.claim.grace
    return canaries.run(watch, "claim", claim, None, grace)


def claim(trial: Trial) -> timedelta:
    trial.open_asker()
    queue = f".{trial.asker}"
    handled: list[tuple[str, float]] = []

    def expect(count: int, grace: timedelta, which: str) -> None:
        if not poll(lambda: len(handled) >= count, grace.total_seconds()):
            raise Miss("claim", f"{which} was not claimed within {duration(grace)}")

    with stage("claim"), trial.bus() as bus:
        bodies = [f"queued {trial.nonce}", f"pushed {trial.nonce}"]
        bus.enqueue(queue, bodies[0])
        with _workers(trial, queue, lambda job: handled.append((job.body, time.monotonic()))):
            expect(1, trial.grace, "a waiting job")
            poll(lambda: not bus.jobs(queue), trial.grace.total_seconds())
            sent_at = time.monotonic()
            bus.enqueue(queue, bodies[1])
            expect(2, min(trial.grace, LONGEST_PUSH), "a job for an idle worker")
        if [body for body, _ in handled] != bodies:
            raise Miss("claim", f"2 jobs were claimed {len(handled)} times, or not as sent")
        if bus.jobs(queue):
            raise Miss("claim", "a job that was done is not recorded as completed")
    return timedelta(seconds=handled[1][1] - sent_at)


@contextmanager
def _workers(trial: Trial, queue: str, handler: Handler) -> Iterator[None]:
    """A worker's own error comes out in place of the miss that it caused."""
    with ExitStack() as stack:
        buses = [stack.enter_context(trial.bus()) for _ in range(WORKERS)]
        workers = [bus.worker(queue, handler, timeout=trial.lifetime) for bus in buses]
        pool = stack.enter_context(ThreadPoolExecutor(WORKERS))
        runs = [pool.submit(worker.run) for worker in workers]
        try:
            yield
        finally:
            for worker in workers:
                worker.stop()
            for finished in runs:
                finished.result()
