"""Workers that compete, die, freeze and lose their database."""

import signal
import sys
from contextlib import closing

from tests.client.jobs.crew import Crew, last_words
from tests.harness.cluster import crash
from tests.harness.team import PATIENCE, eventually
from wakebus.db.connection import connect
from wakebus.db.embedded import EmbeddedPostgres

# Making the folder fails if any worker has had the job before.
COMPETITOR = """
import os, wakebus
def handle(job):
    os.mkdir(f"held/{job.body}")
with wakebus.Bus.connect() as bus:
    print(bus.work("q", handle, batch=int(os.environ["BATCH"]), attempts=1))
"""


def test_eight_workers_never_hold_one_job_at_once(team, crew):
    (team.project / "held").mkdir()
    workers = [
        team.start(sys.executable, "-c", COMPETITOR, env={"BATCH": str(batch)})
        for batch in (1, 1, 1, 1, 2, 3, 10, 50)
    ]
    crew.wait_until_idle(8)
    for first in range(0, 2000, 100):
        for number in range(first, first + 20):  # these can be handed straight to an idle worker
            team.bus.enqueue("q", str(number))
        team.bus.enqueue("q", *map(str, range(first + 20, first + 100)))
    eventually(lambda: all(state == "failed" for state, _ in crew.states()))
    assert crew.states() == []

    for worker in workers:
        worker.terminate()
    completed = [int(worker.communicate(timeout=PATIENCE)[0]) for worker in workers]
    assert sum(completed) == len(list((team.project / "held").iterdir())) == 2000
    assert sum(map(bool, completed)) > 1


def test_a_killed_workers_command_is_ended_and_its_job_is_claimed_again(team, crew):
    [job_id] = team.bus.enqueue("q", "a")
    # Neither a long lease nor a command that ignores SIGTERM holds things up.
    stubborn = ("sh", "-c", 'trap "" TERM; "$@"', "sh", *crew.command)
    doomed = crew.start("--lease", "1h", command=stubborn)
    first = crew.next_run()
    doomed.kill()
    assert first.process.wait(PATIENCE)

    heir = crew.start("--until-empty")
    second = crew.next_run()
    assert (second.id, second.attempt) == (job_id, 2)
    second.exit()
    assert last_words(heir) == "Completed 1 job.\n"


def test_a_frozen_worker_cannot_complete_the_job_that_it_lost(team, crew):
    team.bus.enqueue("q", "a")
    frozen = crew.start("--lease", "1s", "--max-jobs", 1)
    first = crew.next_run()
    frozen.send_signal(signal.SIGSTOP)
    heir = crew.start("--until-empty")
    second = crew.next_run()

    first.exit(0)
    frozen.send_signal(signal.SIGCONT)
    assert "Completed 0 jobs" in last_words(frozen)
    assert crew.states() == [("running", 2)]
    second.exit(0)
    assert last_words(heir) == "Completed 1 job.\n"


def test_a_worker_that_froze_while_a_large_job_was_on_its_way_loses_it(team, crew):
    team.bus.enqueue("q", "x" * (1 << 20))
    with closing(connect(team.url)) as frozen:
        [(secret,)] = frozen.execute("SELECT wakebus.start_worker(NULL, 'q', '1s', 5, '0')")
        claim = f"SELECT * FROM wakebus.claim_jobs(NULL, '{secret}', 0, 0, '{{}}', 1)"
        frozen.pgconn.send_query_params(claim.encode(), None)  # and it never reads the answer
        eventually(lambda: crew.states() == [("running", 1)])
        crew.start()
        assert crew.next_run().attempt == 2


def test_a_job_outlasts_its_lease_while_its_worker_lives(team, crew):
    team.bus.enqueue("q", "a")
    crew.start("--lease", "2s")
    crew.next_run()
    [(first_expiry,)] = team.sql("SELECT expires_at FROM wakebus.worker")
    crew.start()
    crew.wait_until_idle()
    eventually(lambda: team.sql("SELECT now() > %s + interval '0.5s'", first_expiry)[0][0])
    assert crew.states() == [("running", 1)]


def test_a_job_that_kills_its_worker_fails_alone(team, crew):
    poisoned = """
import os, wakebus
def handle(job):
    if job.body == "poison":
        os.kill(os.getpid(), 9)
wakebus.Bus.connect().work("q", handle, batch=3, attempts=1, until_empty=True)
"""
    team.bus.enqueue("q", "a", "poison", "b")
    for status in (-9, -9, 0):
        last_words(team.start(sys.executable, "-c", poisoned), status)
        team.sql("UPDATE wakebus.worker SET missed = true, expires_at = now()")  # spares the wait
    [job] = team.bus.jobs("q")
    assert (job.body, job.state) == ("poison", "failed")
    assert "worker died" in job.error


def test_an_idle_worker_whose_connection_is_cut_hears_the_next_job(team, crew):
    crew.start()
    crew.wait_until_idle()
    assert team.sql(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity"
        " WHERE application_name = 'wakebus worker' AND datname = current_database()"
    ) == [(True,)]
    team.bus.enqueue("q", "a")
    assert crew.next_run().attempt == 1


def test_work_finished_while_postgres_is_down_counts_and_is_not_repeated(embedded_team):
    team = embedded_team
    team.up(["bob"])
    team.bus.enqueue("q", "a", "b")
    postgres = EmbeddedPostgres(team.home)
    team.kill_listener()  # it would start Postgres again by itself
    with Crew(team) as crew:
        worker = crew.start("--until-empty")
        first = crew.next_run()
        crash(postgres)
        first.exit()
        assert "unreachable" in worker.stderr.readline()
        postgres.start()
        second = crew.next_run()
        assert (second.body, second.attempt) == ("b", 1)
        second.exit()
        assert "Completed 2 jobs" in last_words(worker)
