"""Installing, migrating and refusing a database."""

import shutil
from contextlib import closing, nullcontext

import pytest

from tests.harness.team import BIN, Team
from wakebus import Refused
from wakebus.client.caller import SCHEMA_VERSION
from wakebus.db import schema
from wakebus.db.connection import connect

ECHO = {"echo": {"command": ["cw", "demo", "--agent", "echo"]}}


def test_the_client_knows_the_latest_migration():
    assert schema.latest_version() == SCHEMA_VERSION


def test_two_hosts_may_start_together_on_an_empty_database(cluster, short_tmp):
    with (
        cluster.database("template0") as url,
        Team(short_tmp / "a", url, host="a") as first,
        Team(short_tmp / "b", url, host="b") as second,
    ):
        first.write(["ann"])
        second.write(["bob"])
        ups = [team.start(BIN / "cw", "up", "--no-monitor") for team in (first, second)]
        assert [up.communicate(timeout=90)[1] for up in ups] == ["", ""]
        assert [listener.host for listener in first.bus.listeners()] == ["a", "b"]


def test_a_shared_database_is_migrated_only_on_request_and_older_hosts_are_named(team):
    team.up(ECHO, host="old-box")
    kept = team.bus.handoff("operator", "kept", kind="report")
    team.sql("UPDATE wakebus.bus SET functions_digest = 'older'")
    team.sql("""UPDATE wakebus.listener_run SET code = '{"digest": "x", "release": "0.0.9"}'""")
    assert "cw db migrate" in team.cw("up", status=1).stderr
    assert "old-box (0.0.9)" in team.cw("db", "migrate", status=1).stdout
    assert team.sql("SELECT functions_digest FROM wakebus.bus") == [("older",)]

    team.cw("db", "migrate", "--yes")
    assert team.json("show", kept.id)["body"] == "kept"
    assert team.cw("handoff", "echo", "hi", "--wait").stdout == "You said: hi\n"


def test_a_later_migration_keeps_the_data(team, monkeypatch, tmp_path):
    team.bus.handoff("operator", "kept", kind="report")
    folder = shutil.copytree(schema._FOLDER, tmp_path / "sql")
    (folder / "migrations" / "900_later.sql").write_text(
        "ALTER TABLE agent_org_handoff ADD extra text"
    )
    monkeypatch.setattr(schema, "_FOLDER", folder)
    with team.connection() as connection:
        assert schema.schema_state(connection) == "outdated"
        schema.migrate(connection)
        assert schema.schema_state(connection) == "current"
    assert team.sql("SELECT body, extra FROM wakebus.agent_org_handoff") == [("kept", None)]


@pytest.mark.parametrize("command", [["up"], ["db", "migrate"], ["inbox"]])
def test_a_database_from_a_newer_release_is_refused(team, command):
    team.write(["bob"])
    team.sql("UPDATE wakebus.bus SET version = 999")
    assert "newer release" in team.cw(*command, status=1).stderr


def test_an_owner_who_may_not_create_roles_gets_the_sql_for_an_administrator(cluster, short_tmp):
    cluster.admin("CREATE ROLE modest LOGIN PASSWORD 'made-up'")
    cluster.admin("CREATE DATABASE modest OWNER modest")
    url = "postgresql://modest:made-up@" + cluster.url("modest").split("@")[1]
    with Team(short_tmp, url) as team:
        team.write(ECHO)
        statement = team.cw("db", "migrate", status=1).stderr.splitlines()[-1]
        assert statement.startswith("CREATE ROLE")
        assert team.sql("SELECT session_password FROM wakebus.bus")[0][0] not in statement
        assert "cw db migrate" in team.cw("up", status=2).stderr

        cluster.admin(statement)
        team.cw("db", "migrate")
        team.up()
        assert team.cw("handoff", "echo", "hi", "--wait").stdout == "You said: hi\n"


def test_a_database_that_is_not_utf8_is_refused(cluster, short_tmp):
    with cluster.database("template0 ENCODING 'LATIN1'") as url, Team(short_tmp, url) as team:
        team.write(["bob"])
        assert "UTF8" in team.cw("up", status=1).stderr
        with closing(connect(url)) as connection:
            assert schema.schema_state(connection) == "missing"


@pytest.mark.parametrize(
    ("stored", "installed", "is_newer"),
    [("0.1.0", "0.1.1rc1", False), ("0.1.1rc1", "0.1.1", False), ("0.1.1", "0.1.1rc1", True)],
)
def test_releases_are_compared_as_pip_compares_them(team, monkeypatch, stored, installed, is_newer):
    team.sql("UPDATE wakebus.bus SET release = %s", stored)
    monkeypatch.setattr(schema, "version", lambda _: installed)
    expected = pytest.raises(Refused, match="newer release") if is_newer else nullcontext()
    with team.connection() as connection, expected:
        assert schema.schema_state(connection) == "current"
