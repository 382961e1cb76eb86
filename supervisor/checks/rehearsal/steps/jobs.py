"""Job queues. Each step names its queue after its seat."""

import threading
import time
from functools import partial

import wakebus
from wakebus.client.jobs.records import Job
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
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


@step(each=["short", "long"], queue=HUMAN)
def an_idle_worker_is_given_a_job_that_no_other_can_take(bus: Bus, queue: Seat, case: str) -> None:
    body = "a b" * (1 if case == "short" else 5000)
    in_hand: list[Job] = []
    may_finish = threading.Event()

    def hold(job: Job) -> None:
        in_hand.append(job)
        may_finish.wait()

    with wakebus.Bus.connect(bus.url) as first:
        working = Background(partial(first.work, queue, hold, limit=1))
        becomes(lambda: [it.workers for it in bus.operator.queues() if it.name == queue], [1])
        becomes(
            lambda: bus.column("SELECT idle FROM wakebus.worker WHERE queue = %s", queue), [True]
        )
        bus.operator.enqueue(queue, body)
        same(eventually(lambda: in_hand, "the job to start")[0].body, body)
        same(bus.operator.work(queue, in_hand.append, timeout=0.1), 0)
        same([it.state for it in bus.operator.jobs(queue)], ["running"])
        has(bus.operator.queues(), (queue, 0, 1, 0, 0, 1))
        refused(bus.operator.drop_jobs, queue, [in_hand[0].id])
        may_finish.set()
        same((working.result(), len(in_hand), bus.operator.jobs(queue)), (1, 1, []))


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
    same([(kept := script.job(bob, it)) and kept.body for it in (first, last)], ["a", "c"])


@step(queue=HUMAN)
def retrying_and_dropping_touch_only_the_jobs_that_they_name(bus: Bus, queue: Seat) -> None:
    def counts() -> list[tuple[int, ...]]:
        return [it[1:] for it in operator.queues() if queue in it.name]

    operator = bus.operator
    for hidden in (queue, f".{queue}"):
        operator.enqueue(hidden, "a")
        operator.work(hidden, lambda _: 1 / 0, attempts=1, until_empty=True)
    operator.enqueue(queue, "b")
    operator.work(queue, lambda _: 1 / 0, backoff=3600, limit=1)
    ready, dropped = operator.enqueue(queue, *"cd")
    same(counts(), [(2, 0, 1, 1, 0)])
    same([it.body for it in operator.jobs(queue, "retrying")], ["b"])
    refused(operator.retry_jobs, queue, [ready])
    same((operator.drop_jobs(queue, [dropped]), operator.retry_jobs(queue)), (1, 1))
    same((counts(), operator.drop_jobs(queue)), ([(2, 0, 1, 0, 0)], 0))
    same((operator.drop_queue(queue), len(operator.jobs(f".{queue}", "failed"))), (3, 1))
    for name in (f"{queue} x", "q" * 101):
        refused(operator.enqueue, name, "a")


@step(queue=HUMAN)
def a_job_has_five_attempts_and_a_stopped_worker_uses_none(bus: Bus, queue: Seat) -> None:
    bus.operator.enqueue(queue, *"abc")
    worker = bus.operator.worker(queue, lambda _: worker.stop(), batch=3)
    same(worker.run(), 1)
    same([(it.body, it.attempts) for it in bus.operator.jobs(queue)], [("b", 0), ("c", 0)])
    bus.operator.work(queue, lambda _: 1 / 0, batch=2, backoff=0, until_empty=True)
    same([(it.state, it.attempts) for it in bus.operator.jobs(queue)], [("failed", 5)] * 2)


@step()
def the_backoff_doubles_up_to_an_hour_less_up_to_half(bus: Bus) -> None:
    query = "SELECT date_part('epoch', wakebus.retry_delay('1s', %s)) FROM generate_series(1, 100)"
    for attempt, most in ((1, 1), (2, 2), (5, 16), (1000, 3600)):
        delays = bus.column(query, attempt)
        within(min(delays), most * 0.5, most * 0.75)
        within(max(delays), most * 0.75, most)


@step(bob={"send_limit": {"messages": 1}})
def a_job_for_an_idle_worker_counts_towards_the_send_limit(bus: Bus, bob: Seat) -> None:
    def enqueue_when_idle(client: wakebus.Bus) -> None:
        becomes(lambda: bus.column("SELECT idle FROM wakebus.worker WHERE queue = %s", bob), [True])
        client.enqueue(bob, client.seat)

    script = bus.acting_as(bob)
    done: list[Job] = []
    with wakebus.Bus.connect(bus.url) as worker:
        working = Background(partial(worker.work, bob, done.append, limit=2))
        enqueue_when_idle(script)
        refused(enqueue_when_idle, script)
        enqueue_when_idle(bus.operator)
        working.result()
    same([it.body for it in done], [bob, "operator"])
