"""What differs on other Pythons and on macOS, as closely as Linux can show it."""

import os
import subprocess

import psutil

from tests.harness.team import BIN, eventually
from wakebus.base.processes import Process

# As macOS treats a child that has exited. Waiting first makes every child that quick.
LIKE_MACOS = """
import os, psutil
from wakebus.base import processes
from wakebus.listener import sessions

def is_zombie(pid):
    return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE

def refusing(function, error, pid_of=lambda pid: pid):
    def refuse(first, *rest):
        if is_zombie(pid_of(first)):
            raise error
        return function(first, *rest)
    return refuse

def spawn_and_wait(*arguments, spawn=sessions._spawn):
    child = spawn(*arguments)
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    return child

sessions._spawn = spawn_and_wait
os.killpg = refusing(os.killpg, PermissionError())
processes._open_exit_fd = refusing(processes._open_exit_fd, ProcessLookupError())
processes._born_at = refusing(processes._born_at, psutil.ZombieProcess(0), lambda it: it.pid)
"""


def listen_after(team, code):
    team.start(BIN / "python", "-c", f"{code}\nfrom wakebus.cli import main; main()", "listen")
    eventually(team.bus.listeners)


def test_sessions_boot_on_a_python_without_pidfd_open(team):
    team.write(["bob"])
    listen_after(team, "import os; vars(os).pop('pidfd_open', None)")
    for _ in range(2):
        sent = team.bus.handoff("bob", "please")
        bob = team.booted("bob")
        bob.bus.reply(sent.id, "done")
        bob.exit()


def test_a_command_that_exits_at_once_is_parked_where_zombies_cannot_be_watched(team):
    team.write({"bob": {"command": ["sh", "-c", "exit 3"]}})
    listen_after(team, LIKE_MACOS)
    team.bus.handoff("bob", "please")
    eventually(lambda: team.state("bob") == "parked")
    assert team.sql("SELECT exit_status FROM wakebus.session ORDER BY id")[:3] == [(3,)] * 3


def test_a_process_keeps_its_identity_when_the_clock_is_set(monkeypatch):
    before, created = Process.of(os.getpid()), psutil.Process().create_time()
    kernels_own = psutil._psplatform.Process.create_time

    def shifted(process, monotonic=False):  # as on macOS, where boot_time() does not undo it
        return kernels_own(process, monotonic) + (0 if monotonic else 2)

    monkeypatch.setattr(psutil._psplatform.Process, "create_time", shifted)
    assert psutil.Process().create_time() == created + 2
    assert before.is_alive()


def test_waiting_tells_a_live_process_from_one_that_has_gone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        process = Process.of(child.pid)
        assert not process.wait(0)
    assert process.wait(0)
