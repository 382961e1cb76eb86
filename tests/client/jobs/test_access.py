"""Who may do what to a queue, and by which road."""

from contextlib import closing

import pytest

from tests.client.jobs.crew import last_words
from tests.harness.team import PATIENCE, eventually
from tests.listener.test_pooler import start_pgbouncer
from wakebus.base.errors import Refused
from wakebus.db.connection import connect


@pytest.fixture
def bob(team, crew):
    team.up()
    team.bus.handoff("bob", "Work")
    return team.booted("bob")


def test_a_session_can_enqueue_and_work_until_its_token_is_revoked(team, crew, bob):
    worker = crew.start("--lease", "1s", env=bob.env)
    bob.bus.enqueue("q", "a", "b")
    crew.next_run().exit()
    run = crew.next_run()
    for forbidden in (bob.bus.drop_jobs, bob.bus.drop_queue):
        with pytest.raises(Refused, match="Only an operator"):
            forbidden("q")

    team.sql("UPDATE wakebus.session SET revoked = 'stopped'")
    assert run.process.wait(PATIENCE)
    assert "token no longer holds" in last_words(worker, status=1)
    assert [job.body for job in team.bus.jobs("q")] == ["b"]


def test_a_forged_notify_causes_nothing(team, crew, bob):
    worker = crew.start("--max-jobs", 1)
    crew.wait_until_idle()
    [(channel, before)] = team.sql(
        "SELECT 'wakebus_jobs_' || hashtext('q'), expires_at FROM wakebus.worker"
    )
    with closing(connect(bob.env["CW_DATABASE_URL"])) as forger:
        for payload in ("", "1 1 forged", f"{'0' * 32} 1 1 forged", "None 1 1 forged", "x" * 7999):
            for where in (channel, "wakebus_jobs"):
                forger.execute("SELECT pg_notify(%s, %s)", (where, payload))
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.worker WHERE expires_at > %s", before))

    team.bus.enqueue("q", "real")
    run = crew.next_run()
    assert run.body == "real"
    run.exit()
    assert last_words(worker) == "Completed 1 job.\n"


def test_behind_a_transaction_pooler_a_worker_needs_listen_database(team, crew):
    pooled = start_pgbouncer(team, "transaction")
    team.write(["bob"], database=pooled)
    assert "listen_database" in last_words(crew.start(), status=2)

    team.write(["bob"], database=pooled, listen_database=team.url)
    team.cw("enqueue", "q", "waiting")
    worker = crew.start("--max-jobs", 2)
    crew.next_run().exit()
    crew.wait_until_idle()
    team.cw("enqueue", "q", "pushed")
    crew.next_run().exit()
    assert last_words(worker) == "Completed 2 jobs.\n"
