"""A forked session is like any other, and gets nothing of another seat's."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.harness.team import PATIENCE, eventually
from wakebus.engines.headless import TRY_AGAIN
from wakebus.home.logs import KEPT_PER_SEAT, session_logs


def test_it_leads_its_own_unix_session_above_the_engine_and_cw_stop_ends_it(team, warm):
    bob = warm.up("bob").wake("bob")
    assert bob.was_forked
    assert os.getsid(bob.pid) == os.getpgid(bob.runner.pid) == bob.runner.pid
    assert bob.runner.pid in [parent.pid for parent in psutil.Process(bob.pid).parents()]
    stray = team.start("sleep", "600", env=bob.env, start_new_session=True)
    team.cw("stop", "bob")
    assert not bob.runner.is_alive()
    assert not bob.process.is_alive()
    assert stray.wait(PATIENCE) < 0
    assert warm.process


@pytest.mark.parametrize("parent", ["alive", "killed"])
def test_the_listener_learns_how_it_ended(team, warm, parent):
    warm.up("done", "failed", "killed")
    done, failed, killed = map(warm.wake, ("done", "failed", "killed"))
    team.cw("pause", "killed")
    if parent == "killed":
        warm.kill()
    warm.finish(done)
    failed.exit(3)
    os.kill(killed.runner.pid, signal.SIGUSR1)
    by_signal = -signal.SIGUSR1 if parent == "alive" else -signal.SIGKILL
    assert list(map(warm.exit_status, (done, failed, killed))) == [0, TRY_AGAIN, by_signal]
    assert killed.process.wait(PATIENCE)
    assert not list(team.home.sockets.glob(f"mcp-{killed.runner.pid}"))
    if parent == "alive":
        eventually(lambda: not any(psutil.pid_exists(it.runner.pid) for it in (done, killed)))


def test_no_environment_folder_or_token_passes_from_one_seat_to_another(team, warm):
    team.env |= {"SHARED_KEY": "not-for-bob", "LANGCHAIN_KEY": "not-for-bob"}
    (folder := team.folder / "anns").mkdir()
    ann_seat = warm.seat({"ANNS_KEY": "only-for-ann"}, dir=str(folder))
    team.up({"ann": ann_seat, "bob": warm.seat({"SHARED_KEY": "", "LANGCHAIN_KEY": ""})})
    ann, bob = warm.wake("ann"), warm.wake("bob")
    assert ann.was_forked and bob.was_forked
    assert (ann.env["ANNS_KEY"], ann.env["SHARED_KEY"]) == ("only-for-ann", "not-for-bob")
    assert psutil.Process(ann.pid).cwd() == str(folder)
    assert psutil.Process(bob.pid).cwd() == str(team.project)

    secrets = ["only-for-ann", "not-for-bob", ann.env["CW_TOKEN"]]
    for pid in (bob.pid, bob.runner.pid, warm.process.pid):
        shown = str(psutil.Process(pid).environ())
        assert [secret for secret in secrets if secret in shown] == []
    assert psutil.Process(warm.process.pid).cwd() == "/"


def test_nothing_can_reach_the_warm_process_and_it_holds_nothing_of_a_session(warm):
    warm.up("bob").wake("bob")
    process = psutil.Process(warm.process.pid)
    eventually(warm.spares)
    eventually(lambda: process.num_fds() == 4)  # the standard three, and its listener
    assert [(it.laddr, it.raddr) for it in process.net_connections("all")] == [("", "")]


def test_a_missing_folder_fails_that_wake_alone(team, warm):
    (folder := team.folder / "gone").mkdir()
    team.up({"ann": warm.seat(dir=str(folder)), "bob": warm.seat()})
    process = warm.process
    folder.rmdir()
    team.bus.handoff("ann", "please")
    log = team.home.logs / "listener.log"
    eventually(lambda: f"No such file or directory: {folder}" in log.read_text())
    assert warm.wake("bob").was_forked
    assert warm.process == process


def test_its_log_hides_secrets_and_old_logs_are_pruned(team, warm):
    team.up({"bob": warm.seat({"SOME_KEY": "a-secret-value"})})
    bob = warm.wake("bob")
    log = team.home.session_log("bob", bob.session)
    eventually(log.exists)
    for number in range(KEPT_PER_SEAT):
        log.with_name(f"{'0' * (number + 1)}.log").touch()
    if (output := Path(f"/proc/{bob.runner.pid}/fd/2")).exists():
        output.write_text("it is a-secret-value\n")
        eventually(lambda: "it is [hidden]\n" in log.read_text())
    warm.finish(bob)
    assert len(session_logs(log.parent)) == KEPT_PER_SEAT


def test_fresh_when_done_does_not_wait_for_the_listeners_next_look(team, warm):
    team.up({"bob": warm.seat(fresh_when_done=True)})
    bob = warm.wake("bob")
    bob.bus.session.report(conversation="old")
    bob.bus.reply(bob.request, "done")
    team.kill_listener()
    conversation = "SELECT conversation FROM wakebus.seat WHERE name = 'bob'"
    assert team.sql(conversation) == [("old",)]
    team.sql("SELECT wakebus.end_session(%s, 0)", bob.session)
    assert team.sql(conversation) == [(None,)]
