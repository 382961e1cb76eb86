"""Sessions get the environment of the last `cw up`, or it says what they get instead."""

from tests.harness.team import BIN, eventually
from wakebus.home.location import applied_config
from wakebus.host.environment import seat_environment


def next_sessions_environment(team):
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    bob.bus.reply(sent.id, "done")
    bob.exit()
    return bob.env


def test_up_applies_a_changed_environment_and_sessions_go_on(team, monkeypatch):
    team.write(["ann", "bob"])
    team.cw("up", "--no-monitor", env={"SOME_API_KEY": "made-up"})
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    config, location = applied_config(team.config)
    foretold = seat_environment(location, config.seats["bob"])
    assert foretold["SOME_API_KEY"] == "made-up"
    assert foretold.items() <= next_sessions_environment(team).items()
    team.bus.handoff("ann", "please")
    ann = team.booted("ann")

    said = team.up().stdout
    assert "Changed the environment of new sessions: SOME_API_KEY." in said
    assert "made-up" not in said
    assert "SOME_API_KEY" not in seat_environment(location, config.seats["bob"])
    assert "SOME_API_KEY" not in next_sessions_environment(team)
    assert ann.process.is_alive()

    listener, other_terminal = team.listener, {"TERM": "vt100", "SHLVL": "3", "OLDPWD": "/"}
    assert "nothing has changed" in team.cw("up", "--no-monitor", env=other_terminal).stdout
    assert team.listener == listener


def test_a_listener_that_is_run_by_hand_is_not_restarted_for_it(team):
    team.write(["bob"])
    listener = team.start(BIN / "cw", "listen", env={"MINE": "1"})
    eventually(team.home.admin_socket.exists)
    assert "running `cw listen`, which differs from this shell's in MINE." in team.up().stdout
    assert listener.poll() is None


def test_the_billing_warning_of_up_goes_by_what_sessions_get(team):
    team.write({"builder": {"engine": "claude"}})
    said = team.cw("up", "--no-monitor", env={"ANTHROPIC_API_KEY": "made-up"}).stdout
    assert "ANTHROPIC_API_KEY is set" in said
    assert "ANTHROPIC_API_KEY is set" not in team.up().stdout
