"""One seat's trouble harms no other."""

from contextlib import closing

import psutil
import pytest

from tests.harness.programs import require_program
from tests.harness.proxy import Proxy
from tests.harness.team import eventually
from wakebus import Bus
from wakebus.home.log_relay import PART_SIZE
from wakebus.home.logs import KEPT_PER_SEAT

ECHO = {"command": ["cw", "demo", "--agent", "echo"]}


def test_a_flooded_log_stays_bounded_and_keeps_its_end(team):
    flood = f"yes | head -c {6 * PART_SIZE}; echo the end; cw reply 1 done"
    team.up({"flood": {"command": ["sh", "-c", flood]}, "echo": ECHO})
    sent = team.bus.handoff("flood", "go")
    assert team.bus.ask("echo", "hi", timeout=40).body == "You said: hi"
    team.bus.wait(sent.id, 60)
    logs = sorted((team.home.logs / "seats" / "flood").iterdir())
    assert sum(log.stat().st_size for log in logs) < 2.1 * PART_SIZE
    eventually(lambda: any(b"the end" in log.read_bytes() for log in logs))


def test_only_a_seats_latest_logs_are_kept(team):
    team.up(["bob"], wake_limit=[])
    for _ in range(KEPT_PER_SEAT + 3):
        sent = team.bus.handoff("bob", "again")
        bob = team.booted("bob")
        bob.bus.reply(sent.id, "done")
        bob.exit()
    folder = team.home.logs / "seats" / "bob"
    kept = {f"{bob.session - age}.log" for age in range(KEPT_PER_SEAT)}
    eventually(lambda: {log.name for log in folder.iterdir()} == kept)


def test_seats_are_woken_although_one_has_filled_the_hosts_disk(team):
    fill = (
        'cat /dev/zero > "$CW_HOME/junk" 2>&-; cw reply 1 "$(echo x 2>&1 >> "$CW_HOME/junk")full"'
    )
    chatty = {"command": ["sh", "-c", "seq 100000 && cw demo --agent echo"]}
    team.write({"hog": {"command": ["sh", "-c", fill]}, "echo": chatty})
    (team.folder / "data").mkdir()
    on_small_disk = 'mount -t tmpfs -o size=1m none "$CW_HOME" && exec cw listen 2> "$CW_HOME/log"'
    unshare = [require_program("unshare"), "--mount", "--map-root-user"]
    listener = team.start(*unshare, "sh", "-c", on_small_disk)
    eventually(team.bus.listeners)
    assert team.bus.ask("hog", "go", timeout=40).body != "full"  # the write did fail
    for _ in range(2):
        assert team.bus.ask("echo", "hi", timeout=40).body == "You said: hi"
    assert listener.poll() is None


@pytest.mark.parametrize("connection", ["wakebus doorbell", "wakebus listener"])
def test_a_half_open_connection_is_noticed_with_no_help(team, connection):
    with closing(Proxy(team.url, team.folder / "proxy")) as proxy:
        team.up(["bob"], database=proxy.url)
        team.settle()
        assert len(proxy.go_silent(connection)) == 1
        team.bus.handoff("bob", "please")
        team.booted("bob")
        eventually(lambda: "reconnected" in (team.home.logs / "listener.log").read_text())


def test_the_listener_outlasts_running_out_of_descriptors(team):
    team.up(["bob"])
    team.settle()
    listener = psutil.Process(team.listener.pid)
    allowed = listener.rlimit(psutil.RLIMIT_NOFILE)
    listener.rlimit(psutil.RLIMIT_NOFILE, (listener.num_fds(), allowed[1]))
    team.bus.handoff("bob", "please")
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.seat WHERE trouble LIKE '%open files%'"))
    listener.rlimit(psutil.RLIMIT_NOFILE, allowed)
    team.booted("bob")


def test_a_session_whose_end_must_wait_for_a_lock_delays_no_other_seat(team):
    team.up(["ann", "bob"])
    sent = team.bus.handoff("bob", "please", produces="result")
    bob = team.booted("bob")
    bob.bus.inbox()
    with Bus.connect(team.url) as other, other.transaction():
        other.board.watch("result")  # which holds the key's lock
        bob.kill()
        team.bus.handoff("ann", "please")
        team.booted("ann")
        eventually(lambda: "tried again" in (team.home.logs / "listener.log").read_text())
    assert "signal 9" in team.reply(sent.id, "failure")


def test_a_deep_inbox_is_acked_and_retired_in_steps_between_which_others_get_a_turn(team):
    team.up(["ann", "bob"])
    team.bus.control.pause("bob")
    with team.bus.transaction():
        team.sql(
            "INSERT INTO wakebus.agent_org_handoff (sender, recipient, kind, body)"
            " SELECT 'operator', 'bob', 'request', 'please' FROM generate_series(1, 3000)"
        )
        late = team.bus.handoff("ann", "please")
    count = "SELECT count(*) FROM wakebus.agent_org_handoff WHERE kind = %s"
    eventually(lambda: team.sql(count, "ack") == [(3001,)])
    assert team.sql("SELECT reply_to FROM wakebus.agent_org_handoff ORDER BY id DESC LIMIT 1") != [
        (late.id,)
    ]
    team.up(["ann"])
    eventually(lambda: team.sql(count, "failure") == [(3000,)])
