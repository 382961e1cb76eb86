"""Job queues. Each step names its queue after its seat."""

import signal
import threading
import time
from functools import partial

import wakebus
from wakebus.client.jobs.records import Job
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    SESSION,
    Background,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    raises,
    refused,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


def _client(bus: Bus) -> wakebus.Bus:
    return wakebus.Bus.connect(bus.url)


@step(queue=HUMAN)
def each_job_is_done_once_and_the_oldest_first(bus: Bus, queue: Seat) -> None:
    with raises(ZeroDivisionError), bus.operator.transaction():
        bus.operator.enqueue(queue, "rolled back")
        raise ZeroDivisionError
    ids = bus.operator.enqueue(queue, *"abcdef")
    done: list[Job] = []
    same(bus.operator.work(queue, done.append, limit=2), 2)
    same(bus.operator.work(queue, done.append, batch=3, until_empty=True), 4)
    same(
        [(it.id, it.body, it.attempt) for it in done],
        list(zip(ids, "abcdef", [1] * 6, strict=True)),
    )
    same(bus.operator.jobs(queue), [])


@step(queue=HUMAN)
def a_job_that_fails_is_retried_and_then_kept(bus: Bus, queue: Seat) -> None:
    operator, tries = bus.operator, []

    def fail(job: Job) -> None:
        tries.append((job.attempt, time.monotonic()))
        raise ValueError("out of paper")

    operator.enqueue(queue, "a")
    same(operator.work(queue, fail, attempts=3, backoff=0.2, until_empty=True), 0)
    same([attempt for attempt, _ in tries], [1, 2, 3])
    within(tries[2][1] - tries[0][1], 0.3)
    [kept] = operator.jobs(queue, "failed")
    has(kept.error, "out of paper")
    same(operator.retry_jobs(queue), 1)
    operator.work(queue, fail, attempts=1, until_empty=True)
    operator.enqueue(queue, "b")
    same((tries[-1][0], operator.drop_jobs(queue)), (1, 1))
    same(([it.body for it in operator.jobs(queue)], operator.drop_queue(queue)), (["b"], 1))


@step(queue=HUMAN)
def an_idle_worker_is_given_a_job_that_no_other_can_take(bus: Bus, queue: Seat) -> None:
    in_hand: list[Job] = []
    may_finish = threading.Event()

    def hold(job: Job) -> None:
        in_hand.append(job)
        may_finish.wait()

    with _client(bus) as first:
        working = Background(partial(first.work, queue, hold, limit=1))
        becomes(lambda: [it.workers for it in bus.operator.queues() if it.name == queue], [1])
        bus.operator.enqueue(queue, "a")
        eventually(lambda: in_hand, "the job to start")
        same(bus.operator.work(queue, in_hand.append, timeout=0.1), 0)
        same([it.state for it in bus.operator.jobs(queue)], ["running"])
        may_finish.set()
        same((working.result(), len(in_hand), bus.operator.jobs(queue)), (1, 1, []))


@step(queue=HUMAN)
def a_frozen_worker_s_job_goes_to_another(bus: Bus, queue: Seat) -> None:
    [job] = bus.operator.enqueue(queue, "the text")
    env = bus.env | {"REHEARSAL_SEAT": queue}
    worker = bus.start_cw("work", queue, "--lease", "1s", "--max-jobs", 1, "--", *SESSION, env=env)
    command = queue.booted()
    same((command.wake, command.env["CW_JOB_ID"]), ("the text", str(job)))
    worker.send_signal(signal.SIGSTOP)
    done: list[Job] = []
    with _client(bus) as other:
        Background(partial(other.work, queue, done.append, backoff=0.01, limit=1)).result()
    same([(it.id, it.attempt) for it in done], [(job, 2)])
    worker.send_signal(signal.SIGCONT)
    await_exit(command.process)
    bus.output_of(worker)
    same(bus.operator.jobs(queue), [])


@step(queue=HUMAN)
def a_command_s_status_counts_and_a_killed_worker_s_job_is_taken_back(
    bus: Bus, queue: Seat
) -> None:
    bus.operator.enqueue(queue, "the text")
    env = bus.env | {"REHEARSAL_SEAT": queue}
    worker = bus.start_cw(
        "work", queue, "--lease", "1h", "--backoff", "10ms", "--", *SESSION, env=env
    )
    queue.booted().leave(3)
    same((command := queue.booted()).env["CW_JOB_ATTEMPT"], "2")
    worker.kill()
    await_exit(command.process)
    done: list[Job] = []
    with _client(bus) as other:
        Background(partial(other.work, queue, done.append, backoff=0.01, limit=1)).result()
    same([it.attempt for it in done], [3])


@step()
def a_lease_is_renewed_while_the_worker_s_token_holds(bus: Bus, bob: Seat) -> None:
    def expiry() -> list[object]:
        return bus.column("SELECT expires_at FROM wakebus.worker WHERE queue = %s", bob)

    started, lost = threading.Event(), threading.Event()

    def hold(job: Job) -> None:
        started.set()
        lost.wait()

    bus.operator.enqueue(bob, "a")
    with wakebus.Bus.connect(bus.url, token=bus.operator.control.create_token(bob)) as script:
        working = Background(partial(script.work, bob, hold, lease=1, on_lost=lost.set))
        eventually(started.is_set, "the job to start")
        first = expiry()
        eventually(lambda: expiry() != first, "the lease to be renewed")
        bus.operator.control.stop(bob)
        refused(working.result)
    same(len(bus.operator.jobs(bob)), 1)


@step()
def a_batch_records_each_result_and_only_an_operator_drops_jobs(bus: Bus, bob: Seat) -> None:
    def fail_some(job: Job) -> None:
        if job.body != "b":
            raise ValueError(job.body)

    first, _, last = bus.operator.enqueue(bob, *"abc")
    refused(bus.operator.enqueue, bob, "d", "x" * (2**20 + 1))
    same(bus.operator.work(bob, fail_some, batch=3, attempts=1, until_empty=True), 1)
    script = bus.acting_as(bob)
    refused(script.drop_jobs, bob)
    same(script.retry_jobs(bob, [last]), 1)
    same({it.id: it.state for it in script.jobs(bob)}, {first: "failed", last: "ready"})
    same((kept := script.job(bob, first)) and kept.body, "a")
