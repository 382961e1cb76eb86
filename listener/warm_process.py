"""The listener's handles on one warm process and its forks. Any call may raise OSError."""

import os
import re
import signal
import socket
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from wakebus.base.processes import Process
from wakebus.base.python_command import python_module
from wakebus.engines import warm
from wakebus.engines.warm.protocol import FORK, FORK_WHILE_IDLE, Assignment, receive, send

# How long the listener waits for an answer that normally takes a millisecond.
PATIENCE = 3

# All that Python needs in order to start. A fork's /proc entry shows these to its session.
_STARTUP_VARIABLES = re.compile("PYTHON[A-Z0-9]+|LANG|LC_[A-Z]+|(DY)?LD_LIBRARY_PATH|HOME|PATH")


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE)
    return ours, theirs


class WarmProcess:
    def __init__(self, sockets: Path, engine_names: Iterable[str]) -> None:
        self.channel, theirs = _socket_pair()
        with theirs:
            self._child = subprocess.Popen(
                python_module(warm.__name__, str(sockets), *engine_names),
                stdin=theirs.fileno(),
                cwd="/",
                env={k: v for k, v in os.environ.items() if _STARTUP_VARIABLES.fullmatch(k)},
                start_new_session=True,
            )
        self.pid = self._child.pid

    def _ask(self, request: str | int) -> socket.socket:
        """Returns the socket on which the answer will come."""
        ours, theirs = _socket_pair()
        with theirs:
            send(self.channel, request, [theirs.fileno()])
        return ours

    def fork(self, *, is_idle: bool = False) -> Fork:
        """Does not wait for it."""
        return Fork(self._ask(FORK_WHILE_IDLE if is_idle else FORK))

    def reap(self, pid: int) -> socket.socket:
        """For a fork that has exited. Returns the socket on which its exit status will come."""
        return self._ask(pid)

    def kill(self) -> None:
        """It alone: its forks are sessions, and go on."""
        self._child.kill()
        self._child.wait()
        self.channel.close()


class Fork:
    """A copy of the warm process that waits to be given a session."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self._process: Process | None = None

    def process(self) -> Process:
        """Waits until it exists."""
        try:
            self._process = self._process or Process.of(receive(self.channel)[0])
        except psutil.Error:
            raise ConnectionError("its fork has ended") from None
        return self._process

    def start(self, folder: int, text: str, assignment: Assignment) -> None:
        """Makes it a session's runner, with `text` as its input."""
        self.process()
        reader, writer = os.pipe()
        os.write(writer, f"{text}\n".encode())  # far smaller than a pipe holds
        os.close(writer)
        try:
            send(self.channel, assignment, [folder, reader])
        finally:
            os.close(reader)
        receive(self.channel)

    def discard(self) -> None:
        """Ends it, with anything that it has started."""
        self.channel.setblocking(False)
        with self.channel, suppress(OSError):
            if self.process().is_alive():
                os.killpg(self.process().pid, signal.SIGKILL)
