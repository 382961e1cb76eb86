"""`Bus.enqueue` and `Bus.work`."""

import itertools
import queue
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.harness.team import PATIENCE
from wakebus.base.errors import BadUsage, Refused, Unreachable
from wakebus.client.jobs import lease


def drain(bus, name="q", **options):
    handled = []
    bus.work(name, handled.append, until_empty=True, **options)
    return [job.body for job in handled]


def test_an_idle_worker_is_pushed_to(team, crew, monkeypatch):
    monkeypatch.setattr(lease, "_LONGEST_SILENCE", 3600)  # so that it never looks for itself
    handled = queue.Queue()
    worker = team.bus.worker("q", lambda job: handled.put(job.body), lease=3600)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(worker.run)
        try:
            for bodies in (["short"], ["long" * 5000], ["one", "two"]):
                crew.wait_until_idle()
                team.bus.enqueue("q", *bodies)
                assert [handled.get(timeout=PATIENCE) for _ in bodies] == bodies
        finally:
            worker.stop()
    assert running.result() == 4


def test_an_enqueue_is_part_of_the_callers_transaction(team):
    with suppress(ZeroDivisionError), team.bus.transaction():
        team.bus.enqueue("q", "rolled back")
        raise ZeroDivisionError
    with team.connection() as own, own.transaction():
        team.bus.enqueue("q", "committed", connection=own)
        assert drain(team.bus) == []
    assert drain(team.bus) == ["committed"]


@pytest.mark.parametrize(
    ("name", "bodies", "cause"),
    [
        ("q", ["fine", " \n"], "empty"),
        ("q", ["fine", "x" * ((1 << 20) + 1)], "1 MiB"),
        ("q", ["a\0b"], "NUL"),
        ("q", ["x"] * 100_001, "100,000"),
        ("no spaces", ["a"], "cannot name a queue"),
    ],
)
def test_bad_input_is_refused_whole(team, name, bodies, cause):
    with pytest.raises(Refused, match=cause):
        team.bus.enqueue(name, *bodies)
    assert team.bus.queues() == []


def test_an_async_handler_is_refused_since_it_would_complete_jobs_undone(team):
    async def handle(job):
        pass

    team.bus.enqueue("q", "a")
    for handler in (handle, lambda job: handle(job)):
        with pytest.raises(BadUsage, match="async"):
            team.bus.work("q", handler, until_empty=True)
    assert drain(team.bus) == ["a"]


def test_the_wait_between_attempts_doubles_up_to_an_hour(team):
    team.bus.enqueue("q", "a")
    for minutes in (10, 20, 40, 60):
        team.bus.work("q", lambda job: 1 / 0, limit=1, backoff=600)
        [(wait,)] = team.sql("SELECT run_at - failed_at FROM wakebus.job")
        assert timedelta(minutes=minutes / 2) <= wait <= timedelta(minutes=minutes)
        [job] = team.bus.jobs("q", "retrying")
        assert job.error == "ZeroDivisionError: division by zero"
        team.sql("UPDATE wakebus.job SET run_at = now()")


def test_a_batch_of_large_bodies_is_cut_short_and_none_is_lost(team):
    bodies = [letter * (1 << 20) for letter in "abcdefghijklmnopqr"]
    team.bus.enqueue("q", *bodies)
    running = []
    team.bus.work("q", lambda job: running.append(team.bus.queues()[0].running), 100, limit=17)
    assert running == [16] * 16 + [1]
    assert drain(team.bus) == bodies[17:]


queue_names = (f"q{number}" for number in itertools.count())


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    failures=st.lists(st.integers(0, 4), min_size=1, max_size=12),
    shifts=st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6)), max_size=3),
    lost_answers=st.sets(st.integers(1, 20).map(lambda number: number * 2), max_size=4),
)
def test_each_attempt_runs_once_whatever_the_batches_stops_and_lost_answers(
    team, caplog, failures, shifts, lost_answers
):
    caplog.set_level("ERROR", "wakebus.worker")  # xdist cannot carry the surrogate that it logs
    bus, name = team.bus, next(queue_names)
    ids = bus.enqueue(name, *map(str, failures))
    runs, claims, call = Counter(), itertools.count(1), bus.caller.call

    def lossy_call(function, *arguments, **options):
        rows = call(function, *arguments, **options)
        if function == "claim_jobs" and next(claims) in lost_answers:
            raise Unreachable("The answer was lost.")
        return rows

    def work(batch, stop_after):
        def handle(job):
            runs[job.id, job.attempt] += 1
            if runs.total() == stop_at:
                worker.stop()
            if job.attempt <= int(job.body):
                raise ValueError("\0\ud800")

        stop_at = runs.total() + stop_after
        worker = bus.worker(name, handle, batch, attempts=3, backoff=0, until_empty=True)
        worker.run()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bus.caller, "call", lossy_call)
        for shift in [*shifts, (4, 1000)]:
            work(*shift)

    planned = dict(zip(ids, failures, strict=True))
    assert runs == {(job, n + 1): 1 for job in ids for n in range(min(planned[job] + 1, 3))}
    kept = [(job.id, job.state, job.attempts) for job in bus.jobs(name)]
    assert kept == [(job, "failed", 3) for job in ids if planned[job] >= 3]
