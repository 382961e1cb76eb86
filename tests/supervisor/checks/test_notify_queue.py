from contextlib import closing

import pytest
from psycopg.errors import ProgramLimitExceeded

from tests.console.test_doctor import faults
from tests.harness.team import eventually
from tests.supervisor.watched import Watched
from wakebus.db.connection import connect
from wakebus.db.embedded import EmbeddedPostgres


def fill(team):
    with team.connection() as sender, pytest.raises(ProgramLimitExceeded):
        for _ in range(100_000):
            sender.execute("SELECT pg_notify('elsewhere', repeat('x', 7000))")


def test_a_client_that_never_reads_is_named_and_the_bus_recovers_once_it_is_gone(
    embedded_team, github, code
):
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    postgres.start()
    with team.connection() as admin:
        admin.execute("ALTER SYSTEM SET max_notify_queue_pages = 256")
    postgres.stop()
    watched = Watched(team, github, code).only("ack").up()

    with closing(connect(team.url, "forgotten")) as client:
        client.execute("LISTEN elsewhere")
        pid = client.info.backend_pid
        fill(team)
        found = faults(team, status=1)
        [(message, fix)] = found["notify_queue"]
        assert f"pid {pid} (forgotten) is not reading" in message
        assert f"pg_terminate_backend({pid})" in fix
        assert "pooler" not in found
        assert watched.cycle(1) == ["The NOTIFY queue is full, so mail cannot be sent"]
        assert f"pid {pid}" in watched.pages()[0]

    eventually(lambda: not team.sql("SELECT 1 FROM pg_stat_activity WHERE pid = %s", pid))
    assert watched.cycle(0) == []
    assert team.reply(team.bus.handoff("operator", "Back?").id, "ack")
