import os
import shutil

import pytest

from tests.harness.cluster import crash
from tests.harness.team import Team, eventually
from wakebus.db import embedded
from wakebus.db.embedded import EmbeddedPostgres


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
