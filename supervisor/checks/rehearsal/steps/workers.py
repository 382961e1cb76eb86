"""Job workers that fail, freeze or are stopped. Each step names its queue after its seat."""

import signal
import threading
from datetime import timedelta
from functools import partial
from typing import Any

from psycopg.conninfo import make_conninfo

import wakebus
from wakebus.client.jobs.records import Job
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    SESSION,
    Background,
    Bus,
    Seat,
    eventually,
    has,
    refused,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


@step(queue=HUMAN)
def a_frozen_worker_s_job_goes_to_another(bus: Bus, queue: Seat) -> None:
    [job] = bus.operator.enqueue(queue, "the text")
    env = bus.env | {"REHEARSAL_SEAT": queue}
    worker = bus.start_cw("work", queue, "--lease", "1s", "--max-jobs", 1, "--", *SESSION, env=env)
    command = queue.booted()
    same((command.wake, command.env["CW_JOB_ID"]), ("the text", str(job)))
    worker.send_signal(signal.SIGSTOP)
    done: list[Job] = []
    with wakebus.Bus.connect(bus.url) as other:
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
    with wakebus.Bus.connect(bus.url) as other:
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


@step(queue=HUMAN)
def a_lost_batch_is_tried_one_by_one_and_a_lost_last_attempt_fails(bus: Bus, queue: Seat) -> None:
    def claim_after_others_are_lost() -> list[Any]:
        bus.sql(
            "UPDATE wakebus.worker SET expires_at = now(), missed = true WHERE queue = %s", queue
        )
        secret = caller.value("start_worker", queue, timedelta(hours=1), 1, timedelta(0))
        batch = caller.value("claim_jobs", secret, -1, 0, "{}", 5)
        return list(batch[3]) if batch else []

    bus.operator.enqueue(queue, *"ab")
    with wakebus.Bus.connect(bus.url) as dying:
        caller = dying.caller
        same([claim_after_others_are_lost() for _ in range(3)], [["a", "b"], ["a"], ["b"]])
        same([it.state for it in bus.operator.jobs(queue)], ["failed", "running"])
        same((bus.operator.drop_queue(queue), bus.operator.jobs(queue)), (2, []))


@step(queue=HUMAN)
def a_command_is_ended_at_its_time_limit(bus: Bus, queue: Seat) -> None:
    bus.operator.enqueue(queue, "a")
    options = "--job-timeout", "1s", "--attempts", 1, "--until-empty"
    bus.cw("work", queue, *options, "--", "sleep", 600)
    has(bus.operator.jobs(queue, "failed")[0].error, "after 1s")


@step(queue=HUMAN)
def a_command_s_errors_are_kept_and_a_second_signal_puts_its_job_back(
    bus: Bus, queue: Seat
) -> None:
    bus.operator.enqueue(queue, *"abc")
    env = bus.env | {"REHEARSAL_SEAT": queue}
    complaining = "sh", "-c", 'echo "no paper on $CW_QUEUE" >&2; exec "$@"', "sh", *SESSION
    worker = bus.start_cw("work", queue, "--backoff", "1h", "--", *complaining, env=env)
    queue.booted().leave()
    child = (failing := queue.booted()).start("child")
    failing.leave(3)
    await_exit(child)
    command = queue.booted()
    for number in (signal.SIGINT, signal.SIGTERM):
        worker.send_signal(number)
    await_exit(command.process)
    Background(worker.communicate).result()
    failed, put_back = bus.operator.jobs(queue)
    has(failed.error, "status 3", f"no paper on {queue}")
    same((put_back.state, put_back.attempts), ("ready", 0))


@step(queue=HUMAN, each=["its connection", "its job"])
def only_its_job_s_owner_completes_it_after_losing(bus: Bus, queue: Seat, case: str) -> None:
    def lose(job: Job) -> None:
        if case == "its job":
            bus.sql("DELETE FROM wakebus.worker WHERE queue = %s", queue)
        else:
            cut = "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity"
            bus.sql(f"{cut} WHERE application_name = %s", queue)

    bus.operator.enqueue(queue, "a")
    with wakebus.Bus.connect(make_conninfo(bus.url, application_name=queue)) as client:
        same(client.work(queue, lose, limit=1), int(case == "its connection"))
    same(bus.operator.jobs(queue), [])
