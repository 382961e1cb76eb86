import sys

from tests.harness.terminal import piped
from wakebus.home.log_tail import follow

TALKER = r"""
import os, sys, time
from wakebus import Bus
bus = Bus.connect()
[mail] = bus.inbox()
print("\x1b[31mbegan\x1b[0m \x1b]0;title\x07", mail.body, flush=True)
while not os.path.exists(mail.body):
    time.sleep(0.02)
bus.reply(mail.id, "done")
print("ended", mail.body)
"""


def test_it_follows_a_session_to_its_end_and_with_f_into_the_next(team):
    team.up({"bob": {"command": [sys.executable, "-c", TALKER]}})
    assert "add -f" in team.cw("logs", "bob", status=1).stderr
    endless = piped(team, "logs", "bob", "-f")
    team.bus.handoff("bob", "first")
    endless.wait_for("first")

    one_session = piped(team, "logs", "bob")
    assert one_session.wait_for("first\n") == "began \\x1b]0;title\\x07 first\n"
    assert "ended" not in team.cw("logs", "bob", "--no-follow").stdout
    (team.project / "first").touch()
    one_session.wait_for("ended first")
    assert one_session.child.wait(30) == 0

    (team.project / "second").touch()
    team.bus.handoff("bob", "second")
    assert endless.wait_for("ended second").count("began") == 2
    assert team.cw("logs", "bob", "--session", 1, "-n", 1).stdout == "ended first\n"
    assert "listening as" in team.cw("logs", "--of", "listener").stdout


def test_it_refuses_other_paths_unknown_seats_and_sessions(team):
    team.up(["bob"])
    assert "seat's name" in team.cw("logs", "../..", status=2).stderr
    assert "Did you mean bob?" in team.cw("logs", "bobb", status=1).stderr
    team.bus.handoff("bob", "Go")
    assert "Only an operator" in team.cw("logs", "bob", env=team.booted("bob").env, status=1).stderr


def test_nothing_is_lost_or_garbled_when_the_log_rotates(tmp_path):
    log = tmp_path / "1.log"
    log.write_bytes(b"old\n")
    texts = follow(log, None, iter([True, True, False]).__next__)
    assert next(texts) == "old\n"
    with log.open("ab") as file:
        file.write("é".encode()[:1])
    log.rename(tmp_path / "1.log.1")
    log.write_bytes("é".encode()[1:] + b"new\n")
    assert "".join(texts) == "énew\n"
    assert "".join(follow(log, None, lambda: False)) == "old\nénew\n"
