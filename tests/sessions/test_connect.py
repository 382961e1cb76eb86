"""`cw connect`, and how a process comes to be a seat."""

import json
import subprocess

from tests.harness.programs import require_program
from tests.harness.team import BIN, eventually

# Runs each line in a throwaway shell, as coding agents do.
AGENT = """
import subprocess, sys
for line in sys.stdin:
    subprocess.run(["sh", "-c", line + "true"])
"""


def type_in(shell, line):
    shell.stdin.write(line + " 2>&1\n")
    shell.stdin.flush()
    return shell.stdout.readline()


def sender_of(team, line):
    return team.bus.show(json.loads(line)["id"])[0].sender


def test_in_front_of_a_command_it_holds_the_seat_and_reports_a_crash(team):
    team.up(["bob"])
    connect = team.start(BIN / "cw", "connect", "bob", "--", *team.puppet_command)
    bob = team.booted("bob")
    sent = team.bus.handoff("bob", "please")
    team.settle()
    assert team.wakes("bob") == []
    assert "already has a session" in team.cw("connect", "bob", "--", "true", status=1).stderr
    assert [mail.id for mail in bob.bus.inbox()] == [sent.id]
    bob.exit(7)
    assert connect.wait(30) == 7
    assert "status 7" in team.reply(sent.id, "failure")


def test_typed_in_a_shell_it_makes_later_calls_that_seats(team):
    team.up(["bob"])
    shell = team.start("sh", stdin=subprocess.PIPE)
    assert "is now bob" in type_in(shell, "cw connect bob")
    assert sender_of(team, type_in(shell, "cd / && cw announce hi --json")) == "bob"
    assert "cannot act as operator" in type_in(shell, "cw inbox --as operator")
    assert sender_of(team, team.cw("announce", "hi", "--json").stdout) == "operator"

    team.bus.handoff("bob", "please")
    team.settle()
    assert team.wakes("bob") == []
    shell.stdin.write("exit\n")
    shell.stdin.flush()
    team.booted("bob")


def test_disconnect_gives_the_seat_back_and_spares_the_shell(team):
    team.up(["bob"])
    shell = team.start("sh", stdin=subprocess.PIPE)
    type_in(shell, "cw connect bob")
    team.bus.handoff("bob", "please")
    assert "left bob" in type_in(shell, "cw disconnect")
    team.booted("bob")
    assert sender_of(team, type_in(shell, "cw announce hi --json")) == "operator"


def test_typed_in_an_agent_it_outlasts_the_agents_throwaway_shell(team):
    team.up(["bob"])
    (team.project / "claude.py").write_text(AGENT)
    agent = team.start(BIN / "python", "claude.py", stdin=subprocess.PIPE)
    assert f"(pid {agent.pid}) is now bob" in type_in(agent, "cw connect bob")
    assert sender_of(team, type_in(agent, "cw announce hi --json")) == "bob"


def test_a_process_below_a_session_is_that_seat_without_the_variables(team):
    script = f'env -i CW_HOME="$CW_HOME" {BIN}/cw reply 1 "still me"'
    team.up({"bob": {"command": ["sh", "-c", script]}})
    assert team.bus.ask("bob", "please", timeout=40).sender == "bob"


def test_a_seats_name_without_a_token_is_not_the_operator(team):
    team.up(["bob"])
    assert "no CW_TOKEN" in team.cw("inbox", env={"CW_SEAT": "bob"}, status=1).stderr


def test_a_persons_session_that_ignores_nudges_is_only_reported(team):
    team.up({"bob": team.puppet(nudge=["true"])}, nudge_again="100ms")
    team.start(BIN / "cw", "connect", "bob", "--", *team.puppet_command)
    bob = team.booted("bob")
    sent = team.bus.handoff("bob", "please")
    assert "does not react" in team.reply(sent.id, "report")
    team.settle()
    assert team.wakes("bob") == ["nudge"] * 3
    assert bob.process.is_alive()


def test_a_tmux_seat_is_nudged_in_the_pane_where_it_was_connected(team):
    tmux = [require_program("tmux"), "-S", team.folder / "tmux"]
    team.up({"bob": team.puppet(tmux=True)})
    team.start(*tmux, "new-session", "-d", "cw connect bob -- sh -c 'exec cat > typed'").wait()
    try:
        typed = team.project / "typed"
        eventually(typed.exists)
        sent = team.bus.handoff("bob", "please")
        assert f"request {sent.id} from operator" in eventually(typed.read_text)
    finally:
        team.start(*tmux, "kill-server").wait()


def test_an_agent_that_is_no_known_engine_is_found_through_a_shell_that_only_connects(team):
    team.up(["bob"])
    agent = team.start(BIN / "python", "-c", AGENT, stdin=subprocess.PIPE)
    assert f"(pid {agent.pid}) is now bob" in type_in(agent, "cw connect bob 2>&1 | cat")
    assert sender_of(team, type_in(agent, "cw announce hi --json")) == "bob"


def test_a_script_that_connects_keeps_the_seat_to_itself_and_its_orphans(team):
    team.up(["bob"])
    script = "cw connect bob > /dev/null; (cw announce hi --json &) | cat"
    shell = team.start("sh", "-c", script, start_new_session=True)
    assert sender_of(team, shell.communicate(timeout=60)[0]) == "bob"
    assert team.sql("SELECT pid FROM wakebus.session") == [(shell.pid,)]
