"""Keeps an engine from starting a model call before the bus has ruled on the last one.

With a fast model an engine needs only a few milliseconds between calls, and on a busy machine
the runner may wait longer than that for the CPU. So on Linux the kernel pauses the engine whenever
it writes a message, and the runner resumes it once it has acted on that message. Elsewhere the
runner pauses the engine itself, when it reads of a model call.
"""

import fcntl
import os
import signal
import sys
from contextlib import suppress
from subprocess import Popen

import psutil

from wakebus.engines.streams import Lines

FIRST_LOOK_SECONDS = 0.0005


class Pauser:
    def __init__(self, process: Popen[bytes], messages: Lines) -> None:
        self._launched = process
        self._fd = messages.fileno()
        self._engine: psutil.Process | None = None
        # How soon to ask `is_paused`, if no message comes.
        self.next_look = float("inf")

    def start(self) -> None:
        """Call it once the engine is up. Calling it again does nothing."""
        if self._engine:
            return
        with suppress(psutil.Error, ProcessLookupError):
            self._engine = _behind_launchers(self._launched)
            if sys.platform == "linux":
                fcntl.fcntl(self._fd, fcntl.F_SETOWN, self._engine.pid)
                fcntl.fcntl(self._fd, fcntl.F_SETSIG, signal.SIGSTOP)
                fcntl.fcntl(self._fd, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def stop(self) -> None:
        fcntl.fcntl(self._fd, fcntl.F_SETFL, os.O_NONBLOCK)
        self.resume()

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)
        # The kernel's signal follows the message, and so may land after this one.
        self.next_look = FIRST_LOOK_SECONDS if self._engine else float("inf")

    def is_paused(self) -> bool:
        self.next_look *= 2
        with suppress(psutil.Error):
            return self._engine is not None and self._engine.status() == psutil.STATUS_STOPPED
        return False

    def _signal(self, number: int) -> None:
        if self._engine and self._launched.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._engine.pid, number)


def _behind_launchers(launched: Popen[bytes]) -> psutil.Process:
    """npm installs some engines as a script that runs the real program with the same arguments.

    Only that program is paused. A child that was paused while it left the process group would
    never be resumed.
    """
    assert isinstance(launched.args, list)
    args = launched.args[1:]
    engine = psutil.Process(launched.pid)
    for child in _descendants_in_group(engine):
        with suppress(psutil.Error):
            command = child.cmdline()
            # A child has its parent's whole command line until it runs its own program.
            if command[-len(args) :] == args and command != engine.cmdline():
                engine = child
    return engine


def _descendants_in_group(leader: psutil.Process) -> list[psutil.Process]:
    """Parents come first. `children` would read a file for every process of the machine."""
    by_parent: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if os.getpgid(pid) == leader.pid:
                member = psutil.Process(pid)
                by_parent.setdefault(member.ppid(), []).append(member)
    found = by_parent.pop(leader.pid, [])
    for member in found:  # It grows meanwhile.
        found += by_parent.pop(member.pid, [])
    return found
