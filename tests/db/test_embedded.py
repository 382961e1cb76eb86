import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.harness.cluster import crash
from tests.harness.team import PATIENCE, Team, eventually
from wakebus import Bus
from wakebus.db import embedded
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.location import load_config
from wakebus.home.paths import Home
from wakebus.host.database import database_running
from wakebus.listener import postgres_restarts


def test_it_is_durable_private_and_outside_the_checkout(embedded_team):
    team = embedded_team
    team.cw("init")
    team.config.write_text(team.config.read_text().replace("name: project", "name: test"))
    team.up()
    settings = "SELECT setting FROM pg_settings WHERE name = ANY (%s) ORDER BY name"
    assert team.sql(settings, ["fsync", "listen_addresses", "synchronous_commit"]) == [
        *[("on",), ("",), ("on",)]
    ]
    assert not list(team.project.rglob("PG_VERSION"))
    assert team.home.path.stat().st_mode & 0o077 == 0
    assert team.cw("db", "url").stdout.strip() == team.url
    assert team.cw("handoff", "echo", "hi", "--wait").stdout == "You said: hi\n"


def test_mail_survives_a_crash_and_the_listener_reconnects(embedded_team):
    team = embedded_team
    team.up(["bob"])
    listener = team.listener
    team.cw("pause", "bob")
    team.bus.handoff("bob", "before the crash")
    crash(EmbeddedPostgres(team.home))
    eventually(lambda: team.cw("handoff", "operator", "hi", status=None).returncode == 0)
    team.bus.control.resume("bob")
    assert [mail.body for mail in team.booted("bob").bus.inbox()] == ["before the crash"]
    assert team.listener == listener


def test_a_long_home_with_odd_characters_works(short_tmp):
    with Team(short_tmp, None) as team:
        team.env["CW_HOME"] = str(short_tmp / ('it\'s a long, "odd" $folder é ' * 4))
        try:
            team.up(["bob"])
            team.cw("handoff", "bob", "please")
            assert team.booted("bob").bus.inbox()[0].body == "please"
        finally:
            team.cw("down")


@pytest.mark.slow
def test_two_projects_cannot_share_a_name_but_one_can_move(embedded_team):
    team = embedded_team
    team.up(["bob"])
    other = shutil.copytree(team.project, team.folder / "other")
    assert "already the name" in team.cw("up", cwd=other, status=2).stderr
    team.cw("handoff", "operator", "kept", "--kind", "report")
    team.cw("down")
    team.config.unlink()
    team.cw("up", "--no-monitor", cwd=other)
    assert [mail["body"] for mail in team.json("inbox", cwd=other)] == ["kept"]


def test_root_can_run_it_where_user_namespaces_are_forbidden(embedded_team, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("only root has this problem")
    monkeypatch.setattr(embedded, "_has_user_namespaces", lambda: False)
    postgres = EmbeddedPostgres(embedded_team.home)
    postgres.start()
    assert postgres.data.stat().st_uid != 0
    postgres.stop()
    embedded_team.up(["bob"])  # and that data is used later, where they are allowed
    assert embedded_team.state("bob") == "asleep"


def test_a_killed_server_comes_back_by_itself_and_that_is_reported_once(embedded_team):
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    team.up(["bob"])
    for _ in range(2):
        killed = postgres.process()
        os.kill(killed.pid, signal.SIGKILL)  # its backends are left to notice
        assert killed.wait(PATIENCE)
        eventually(lambda: team.cw("inbox", "--peek", status=None).returncode == 0)
        team.settle()
    [notice] = team.bus.inbox()
    assert "Postgres stopped unexpectedly" in notice.body


def test_restarts_back_off_and_spare_a_server_that_was_stopped(short_tmp, monkeypatch):
    home, now, starts = Home(short_tmp), [0.0], []
    monkeypatch.setattr(postgres_restarts, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(EmbeddedPostgres, "start", lambda *_, **__: starts.append(now[0]))
    (home.path / "postgres-should-run").touch()
    restarts = postgres_restarts.PostgresRestarts(home)

    def run_for(seconds):
        for _ in range(2 * seconds):
            restarts.start_if_crashed()
            restarts._attempt.join()
            now[0] += 0.5

    run_for(100)
    assert starts == [0, 0.5, 1.5, 3.5, 7.5, 15.5, 31.5, 61.5, 91.5]
    home.postgres.mkdir()
    EmbeddedPostgres(home).stop()
    run_for(100)
    assert starts[-1] == 91.5


def test_150_waits_at_once_work_on_data_that_was_set_up_for_fewer_connections(embedded_team):
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    postgres.start()
    postgres.stop()
    with (postgres.data / "postgresql.conf").open("a") as settings:
        settings.write("max_connections = 100\n")
    team.up(["bob"])
    team.cw("pause", "bob")
    requests = [team.bus.handoff("bob", "please").id for _ in range(150)]

    def wait(request):
        with Bus.connect(team.url) as bus:
            return bus.wait(request, timeout=3 * PATIENCE).body

    with ThreadPoolExecutor(len(requests)) as pool:
        waits = [pool.submit(wait, request) for request in requests]
        waiting = "SELECT count(*) FROM wakebus.waiter"
        eventually(lambda: team.sql(waiting) == [(150,)] or any(it.done() for it in waits))
        team.cw("resume", "bob")
        bob = team.booted("bob")
        for request in requests:
            bob.bus.reply(request, "done")
        assert [it.result() for it in waits] == ["done"] * 150


def test_a_command_that_started_it_does_not_stop_it_under_a_bus_that_came_up(
    embedded_team, monkeypatch
):
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    team.write(["bob"])
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    location = load_config(team.config)[1]
    with database_running(location):
        assert postgres.process()
    assert not postgres.process()
    with database_running(location):
        team.up()
        server = postgres.process()
    assert server.is_alive()
