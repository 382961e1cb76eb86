"""What a session starts beside itself: daemons, and tmux or screen servers."""

import subprocess

import pytest

from tests.harness.programs import require_program
from tests.harness.team import PATIENCE, eventually
from wakebus.base.processes import Process, end_family
from wakebus.home.location import Location
from wakebus.sessions.leftovers import find_leftovers

SERVER = "set -m; nohup sleep 600 & cw reply $(cw inbox --json | grep -o '[0-9]*' | head -1) $!"
DETACHED = {"tmux": "tmux -f /dev/null new-session -d", "screen": "screen -dm sh -c"}


def leave_server(team, seat):
    pid = team.reply(team.bus.handoff(seat, "Start the server").id, "answer")
    eventually(lambda: team.state(seat) == "asleep")
    return Process.of(int(pid.split()[0]))


def test_what_a_session_left_running_is_listed_and_ended(team, monkeypatch):
    seat = {"command": ["bash", "-c", SERVER]}
    team.up({"ann": seat, "bob": seat, "cy": team.puppet()})
    anns, bobs = leave_server(team, "ann"), leave_server(team, "bob")
    team.bus.handoff("cy", "please")
    cy = team.booted("cy")
    team.settle()
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    listed = find_leftovers(Location.applied(team.config))
    assert [(it.seat, it.pid, it.name) for it in listed] == [
        ("ann", anns.pid, "sleep"),
        ("bob", bobs.pid, "sleep"),
    ]

    assert "left running: sleep (ann)." in team.cw("stop", "ann").stdout
    assert [it.is_alive() for it in (anns, bobs, cy.process)] == [False, True, True]
    assert "left running: sleep (bob)." in team.cw("down").stdout
    assert not bobs.is_alive()
    assert list(team.home.terminals.iterdir()) == []


def test_a_stop_from_another_host_has_the_listener_end_them(team):
    team.up({"bob": {"command": ["bash", "-c", SERVER]}})
    server = leave_server(team, "bob")
    team.cw("stop", "--all", cwd=team.folder, env={"CW_DATABASE_URL": team.url})
    assert server.wait(PATIENCE)


def test_what_a_notify_command_opened_is_the_operators_own(team):
    opener = "set -m; sleep 600 & echo $! > draft; mv draft opened"
    team.up({"operator": {"human": True, "notify": ["bash", "-c", opener]}, "bob": team.puppet()})
    team.bus.handoff("bob", "please")
    team.booted("bob").bus.handoff("operator", "Look at this")
    eventually((team.project / "opened").exists)
    browser = Process.of(int((team.project / "opened").read_text()))
    eventually(lambda: not team.sql("SELECT FROM wakebus.session WHERE running AND seat <> 'bob'"))
    team.cw("down")
    assert browser.is_alive()


@pytest.mark.parametrize("first", ["operator", "seat"])
@pytest.mark.parametrize("program", ["tmux", "screen"])
def test_a_seat_and_the_operator_never_share_a_terminal_server(team, program, first):
    require_program(program)
    (sockets := team.folder / "mine").mkdir(mode=0o700)
    team.env |= {"TMUX_TMPDIR": str(sockets), "SCREENDIR": str(sockets)}
    windows = {}

    def open_window(who, environment):
        inside = f'echo $$ "$CW_SEAT" "$TMUX" > draft; mv draft {who}; exec sleep 600'
        argv = [*DETACHED[program].split(), inside]
        subprocess.run(argv, cwd=team.project, env=environment, check=True)
        eventually((team.project / who).exists)
        pid, seat, server = (team.project / who).read_text().rstrip("\n").split(" ")
        windows[who] = Process.of(int(pid))
        return seat, server

    try:
        inside_tmux = {}
        if first == "operator":
            inside_tmux["TMUX"] = open_window("operator", team.env)[1]
        team.write(["bob"])
        team.cw("up", "--no-monitor", env=inside_tmux)
        team.bus.handoff("bob", "please")
        bob = team.booted("bob")
        assert open_window("seat", bob.env)[0] == "bob"
        if first == "seat":
            assert open_window("operator", team.env)[0] == ""
        if program == "screen":
            listing = subprocess.run(["screen", "-ls"], env=bob.env, capture_output=True, text=True)
            assert "1 Socket" in listing.stdout
        team.cw("down")
        assert (windows["seat"].wait(5), windows["operator"].is_alive()) == (True, True)
    finally:
        for window in windows.values():
            end_family(window, grace=0.2)
