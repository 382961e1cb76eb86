"""When the warm process runs, and what happens to wakes and sessions when it fails."""

import os
import signal

import psutil
import pytest

from tests.harness.team import PATIENCE, eventually
from tests.supervisor.watched import copy_code


def warm_children(team):
    children = psutil.Process(team.listener.pid).children()
    return [child for child in children if "wakebus.engines.warm" in child.cmdline()]


def assert_ended(processes):
    assert {process.wait(PATIENCE) for process in processes} == {True}


def test_it_runs_only_while_the_bus_has_an_engine_seat(team, warm):
    team.up(["bob"])
    assert not warm_children(team)

    team.up({"bob": warm.seat()})
    process, spares = warm.process, warm.spares()
    assert [child.pid for child in warm_children(team)] == [process.pid]

    team.up(["bob"])
    assert not process.is_alive()
    assert_ended(spares)


def test_it_is_ready_when_cw_up_returns_and_ends_with_cw_down(team, warm):
    process = warm.up("bob").process
    bob = warm.wake("bob")
    assert bob.was_forked
    team.up()
    assert warm.process == process
    spares = warm.spares()
    team.cw("down")
    assert not process.is_alive()
    assert not bob.runner.is_alive()
    assert_ended(spares)


def test_a_session_outlives_it_and_it_is_started_again(team, warm):
    bob = warm.up("bob").wake("bob")
    warm.wait_for_successor(warm.kill())
    warm.finish(bob)
    assert warm.exit_status(bob) == 0
    assert warm.wake("bob").was_forked


def test_a_session_outlives_the_listener_too_and_is_adopted(team, warm):
    bob = warm.up("bob").wake("bob")
    team.settle()
    old, spares = warm.process, eventually(warm.spares)
    team.kill_listener()
    assert old.wait(PATIENCE)
    assert_ended(spares)
    team.up()
    warm.finish(bob)
    assert team.wakes("bob") == ["boot"]
    assert '"status": "ok"' in team.home.session_log("bob", bob.session).read_text()


@pytest.mark.parametrize("frozen", ["the warm process", "the spares"])
def test_a_wake_goes_ahead_without_it_when_it_is_frozen(team, warm, frozen):
    old = warm.up("ann", "bob", "cy").process
    victims = warm.spares() if frozen == "the spares" else [old]
    for victim in victims:
        os.kill(victim.pid, signal.SIGSTOP)
    if frozen == "the warm process":  # The spares were there already.
        assert [warm.wake(name).was_forked for name in ("ann", "cy")] == [True, True]
    bob = warm.wake("bob")
    assert not bob.was_forked
    assert_ended(victims)
    warm.finish(bob)
    warm.wait_for_successor(old)
    assert warm.wake("bob").was_forked


def test_cw_up_replaces_a_frozen_one_even_if_its_listener_has_died(team, warm):
    old = warm.up("bob").process
    os.kill(old.pid, signal.SIGSTOP)
    team.kill_listener()
    team.up()
    assert old.wait(PATIENCE)
    assert warm.wake("bob").was_forked


def test_it_never_runs_other_code_than_the_listener(team, warm):
    """The supervisor reports a listener whose code is not what is installed."""
    code = copy_code(team.folder / "code")
    team.env["PYTHONPATH"] = str(code)
    warm.up("bob")
    with (code / "wakebus/engines/warm/forking.py").open("a") as file:
        file.write("# a later release\n")
    warm.kill()
    log = team.home.logs / "listener.log"
    eventually(lambda: "the installed code is not the listener's" in log.read_text())
    bob = warm.wake("bob")
    assert not bob.was_forked
    warm.finish(bob)
    team.up()
    assert warm.wake("bob").was_forked


def test_it_is_replaced_when_a_library_is_upgraded(team, warm):
    libraries = team.folder / "site-packages"
    libraries.mkdir()
    team.env["PYTHONPATH"] = str(libraries)
    old = warm.up("bob").process
    (libraries / "newer-1.0.dist-info").mkdir()
    assert not warm.wake("bob").was_forked
    warm.wait_for_successor(old)
