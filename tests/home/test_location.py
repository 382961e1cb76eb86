import sys

import pytest

from wakebus.home.location import applied_config


def applied_seats(team, monkeypatch):
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    return list(applied_config(team.config)[0].seats)


def test_only_cw_up_changes_the_applied_config(team, monkeypatch):
    team.write(["ann"])
    assert applied_seats(team, monkeypatch) == ["ann"]  # before the first `cw up`, the file
    team.up()
    team.write(["ann", "bob"])
    assert applied_seats(team, monkeypatch) == ["ann"]
    assert "no seat named 'bob'" in team.cw("connect", "bob", "--", "true", status=1).stderr
    team.up()
    team.config.write_text("seats: [half edited")
    team.cw("connect", "bob", "--", "true")
    team.cw("down")
    assert applied_seats(team, monkeypatch) == ["ann", "bob"]
    team.cw("inbox")


def test_a_file_that_the_listener_refuses_is_not_applied(team, monkeypatch):
    team.up(["ann"])
    team.cw("down")
    team.sql("INSERT INTO wakebus.seat (name, host) VALUES ('bob', 'elsewhere')")
    team.write(["bob"])
    assert "lives on the host elsewhere" in team.cw("up", status=1).stderr
    assert applied_seats(team, monkeypatch) == ["ann"]


@pytest.mark.parametrize("first_file", ["as applied", "renamed", "missing"])
def test_a_second_project_with_the_same_name_can_do_nothing(team, first_file):
    team.up(["bob"])
    (second := team.folder / "second").mkdir()
    (second / "wakebus.yaml").write_text(team.config.read_text())
    if first_file == "renamed":
        team.write(["bob"], name="other")
    elif first_file == "missing":
        team.config.unlink()

    commands = ["stop --all", "down", "up", "handoff bob Go", "db url", "service uninstall"]
    for command in commands if first_file == "as applied" else commands[:1]:
        assert str(team.config) in team.cw(*command.split(), cwd=second, status=2).stderr
    script = team.start(sys.executable, "-c", "import wakebus; wakebus.Bus.connect()", cwd=second)
    assert f"already the name of the bus in {team.config}" in script.communicate()[1]
    assert team.listener
    assert team.sql("SELECT paused FROM wakebus.seat WHERE name = 'bob'") == [(False,)]


def test_a_project_that_was_moved_keeps_its_bus(team):
    team.up(["bob"])
    moved = team.project.rename(team.folder / "moved")
    team.cw("down", cwd=moved)
    assert team.listener is None
    team.cw("up", "--no-monitor", cwd=moved)
