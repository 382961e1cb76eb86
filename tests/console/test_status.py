import json
import signal

import pytest

from tests.console.scenes import HOSTILE, ONLY_ACK, delegation, owe_a_retro_rfc
from tests.harness.team import eventually
from tests.harness.terminal import on_terminal, piped
from wakebus.db.embedded import EmbeddedPostgres


def line_with(text, *words):
    [line] = [line for line in text.splitlines() if all(word in line for word in words)]
    return line


def test_it_says_what_each_seat_does_and_who_waits_on_whom(team):
    first, second, builder = delegation(team, supervisor={"canaries": ONLY_ACK})
    team.bus.enqueue("renders", "a", "b")
    assert "nothing checks that waking works" in team.cw("status").stdout
    team.cw("monitor", "--once")
    assert team.cw("status").stdout.startswith("Working. A canary passed")
    owe_a_retro_rfc(team)

    text = team.cw("status").stdout
    assert text.startswith("1 hotfix debt needs you.")
    assert line_with(
        text, "lead", "waiting", "12.0k tokens in, 340 out", f"for builder (#{second})"
    )
    assert line_with(text, "builder", "running", f"works on #{second}")
    assert line_with(text, f"#{first} ", " ago", "operator -> lead", "read", "Ship the release")
    assert line_with(text, "renders", "2 ready")
    assert line_with(text, "Checks: ", " ok, the last ")
    assert "ack:" not in text
    assert line_with(team.cw("status", "--all").stdout, "ack:", "ok", " ms")
    assert line_with(text, "debt:", "0123456789ab", "open")
    assert line_with(text, "-> rfcgate new")

    found = team.json("status")
    assert [listener["pid"] for listener in found["listeners"]] == [team.listener.pid]
    assert {seat["name"]: seat["state"] for seat in found["seats"]} == {
        "builder": "running",
        "lead": "waiting",
        "operator": "human",
        "tester": "asleep",
    }

    in_session = team.json("status", env=builder.env)
    assert in_session["supervisor"] is None
    assert [it["text"] for it in in_session["requests"]] == [None, "Build the secret wheel"]


def test_a_delegated_crash_is_on_the_first_screen_until_it_is_dismissed(team):
    crash = (
        'cw inbox >/dev/null; seq 50; echo "KeyError: $API_KEY"; printf "\\033[2Jbye\\n"; exit 3'
    )
    tester = {"command": ["sh", "-c", crash], "env": {"API_KEY": "hunter2hunter2"}}
    team.up({"lead": team.puppet(), "tester": tester}, supervisor={"canaries": ONLY_ACK})
    team.bus.handoff("lead", "Ship it")
    lead = team.booted("lead")
    lead.bus.inbox()
    failed = lead.bus.handoff("tester", "Run the tests").id
    team.reply(failed, "failure")

    first_screen = team.cw("status").stdout.splitlines()[:14]
    assert first_screen[0] == "1 failed request needs you."
    assert "The supervisor is not running" in first_screen[1]
    assert line_with("\n".join(first_screen), "tester exited with status 3.  (")
    assert first_screen[-4:-2] == ["    | KeyError: [hidden]", "    | \\x1b[2Jbye"]
    [need] = team.json("status")["needs_you"]
    assert (need["kind"], need["action"]) == ("failure", f"cw dismiss {failed}")
    assert team.json("status", env=lead.env)["needs_you"] == []

    team.cw("dismiss", status=2)
    team.cw("dismiss", failed, env=lead.env, status=1)
    assert team.cw(*need["action"].split()[1:]).stdout == "Dismissed 1.\n"
    team.cw("monitor", "--once")
    assert team.cw("status").stdout.startswith("Working.")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_supervisor_shows_at_once(team, how):
    team.up([], supervisor={"canaries": ONLY_ACK})
    monitor = team.start("cw", "monitor")
    eventually(lambda: team.json("status")["verdict"]["headline"] == "Working")
    monitor.send_signal(how)
    monitor.wait()
    assert "The supervisor is not running" in team.cw("status").stdout.splitlines()[0]
    team.cw("monitor", "--once")  # as a timer would
    assert team.cw("status").stdout.startswith("Working.")


def test_it_shows_each_schedules_next_run(team):
    team.up(["lead"], schedules={"nightly": {"cron": "0 2 29 2 *", "to": "lead", "body": "Go"}})
    eventually(lambda: team.json("status")["schedules"][0]["next_at"])
    assert line_with(team.cw("status").stdout, "nightly", "to lead", "next 20", ", in ")


def test_it_lists_what_a_seat_left_running_until_that_is_stopped(team):
    team.up({"bob": {"command": ["bash", "-c", "set -m; nohup sleep 600 & cw inbox"]}})
    team.bus.handoff("bob", "Go")
    try:
        found = eventually(lambda: team.json("status")["leftovers"])[0]
        assert (found["seat"], found["name"]) == ("bob", "sleep")
        assert line_with(team.cw("status").stdout, "bob", f"pid {found['pid']} ", "sleep")
    finally:
        team.cw("stop", "bob")
    assert team.json("status")["leftovers"] == []


def test_held_requests_come_first(team):
    team.up(["lead", "builder"], max_depth=1)
    team.bus.handoff("lead", "Go")
    lead = team.booted("lead")
    lead.bus.inbox()
    second = lead.bus.handoff("builder", "Go on").id
    found = team.json("status")
    assert (found["held_requests"], found["open_requests"]) == (1, 2)
    assert (found["requests"][0]["id"], found["requests"][0]["state"]) == (second, "held")
    assert "Open requests: 2, 1 held" in team.cw("status").stdout


def test_it_reports_a_dead_listener_and_then_a_dead_database(embedded_team):
    team = embedded_team
    team.up(["bob"], supervisor={"canaries": ONLY_ACK})
    team.kill_listener()
    team.bus.handoff("bob", "Anyone?")
    found = team.json("status")
    assert found["listeners"] == []
    assert found["seats"][0]["state"] == "deferred"
    assert found["verdict"]["headline"] == "No listener is running, so mail wakes nobody"

    EmbeddedPostgres(team.home).stop()
    team.cw("monitor", "--once", status=None)
    text = team.cw("status", status=4).stdout
    assert text.startswith("The database is down.")
    assert line_with(text, "incident:", "The database is unreachable")
    assert team.json("status", status=4)["supervisor"]["incidents"][0]["key"] == "database"


def test_a_large_team_fits_a_screen_with_trouble_first(team):
    team.up([f"seat{number:03}" for number in range(300)])
    team.bus.control.pause("seat299")
    for _ in range(25):
        team.bus.handoff("seat299", "Go")
    text = team.cw("status").stdout
    assert len(text.splitlines()) < 55
    assert text.index("seat299") < text.index("seat000")
    assert "and 281 more" in text
    assert "and 5 more" in text
    assert "seat298" in team.cw("status", "--all").stdout
    assert len(team.json("status")["seats"]) == 301


def test_colour_is_for_a_terminal_and_mail_drives_none(team):
    team.write([])
    team.bus.handoff("operator", HOSTILE)
    assert "\x1b" not in team.cw("status").stdout
    with on_terminal(team, "status") as screen:
        shown = screen.wait_for("<img")
    assert "\x1b[31m" in shown
    assert "\\x1b[2J[bold red]" in shown
    with on_terminal(team, "status", env={"NO_COLOR": "1"}) as screen:
        assert "\x1b" not in screen.wait_for("<img")


def test_watch_follows_changes_until_interrupted(team):
    team.up(["bob"])
    lines = piped(team, "status", "--watch", "--json")
    with on_terminal(team, "status", "--watch") as screen:
        screen.wait_for("asleep")
        assert json.loads(lines.wait_for("\n").splitlines()[0])["open_requests"] == 0
        team.bus.handoff("operator", "[bold]as typed")
        screen.wait_for("[bold]as typed")
        lines.wait_for('"open_requests": 1')
        screen.child.send_signal(signal.SIGINT)
        assert screen.child.wait(30) == 0
