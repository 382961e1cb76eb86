"""Keeps a warm process while the bus has an engine seat, and starts sessions as its forks.

The warm process is absent, starting or ready. While it is ready, spare forks wait for the next
sessions. Whenever it fails, or answers late, it is killed and started again after a pause.
Until it is ready again, sessions are started as new processes.
"""

import json
import logging
import os
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from wakebus.base.code_version import code_version
from wakebus.base.processes import Process, is_readable
from wakebus.config.settings import Config
from wakebus.engines.warm.protocol import Assignment, mcp_socket, receive
from wakebus.home.logs import prune_session_logs
from wakebus.home.paths import Home, write_private
from wakebus.host.daemons import find_daemon
from wakebus.listener.events import Events
from wakebus.listener.warm_process import Fork, WarmProcess

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_START = 15
_LONGEST_START = 60
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 300
# Each takes about 10 MB. With two, a quick second wake also gets one that has had time to warm up.
_SPARES = 2


@dataclass(frozen=True)
class ForkedRunner:
    """A session's process, like a `subprocess.Popen`. It writes its own log."""

    pid: int
    wait: Callable[[], int]


def _libraries_stamp() -> list[int]:
    """Changes when a package is installed, upgraded or removed."""
    folders = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    return [folder.stat().st_mtime_ns for folder in folders if folder.exists()]


class Warm:
    def __init__(self, events: Events, home: Home) -> None:
        self._events = events
        self._home = home
        self._pid_file = home.path / "warm.pid"  # there while it is ready
        self._engine_names: list[str] = []
        self._digest = ""
        self._libraries: list[int] = []
        self._process: WarmProcess | None = None
        self._spares: deque[Fork] = deque()
        self._relayed: set[Fork] = set()  # sessions for which this listener hears the turns' bell
        self._ready_since: float | None = None
        self._pause = _FIRST_PAUSE

    def keep_for(self, config: Config, digest: str) -> None:
        """Returns once a wake would be fast. `digest` is that of the listener's own code."""
        names: list[str] = sorted({seat.engine for seat in config.seats.values() if seat.engine})
        if names == self._engine_names and self._answers():
            return
        self.stop()
        self._engine_names, self._digest = names, digest
        if names:
            self._start()
        if self._process and is_readable(self._process.channel.fileno(), _LONGEST_WAIT_FOR_START):
            self._hear(self._process)

    def launch(
        self, folder: Path, environment: dict[str, str], text: str, log_path: Path
    ) -> ForkedRunner | None:
        """Starts a runner with `text` as its input. None if the caller has to start it."""
        self._check_libraries()
        if not (self._ready_since and (process := self._process)):
            return None
        fork = self._spares[0]
        folder_fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fork.start(folder_fd, text, Assignment(environment, str(log_path)))
        except OSError as error:
            self._fail(error)
            return None
        finally:
            os.close(folder_fd)
        self._relayed.add(self._spares.popleft())
        try:
            self._spares.append(process.fork())
        except OSError as error:
            self._fail(error)
        return ForkedRunner(fork.process().pid, partial(self._wait, process, fork, log_path))

    def end_relay(self) -> None:
        """Makes each runner listen to the bus itself, and ask whether its turn may go on."""
        while self._relayed:
            with suppress(OSError):
                self._relayed.pop().channel.shutdown(socket.SHUT_WR)

    def stop(self) -> None:
        self._events.cancel(self)
        while self._spares:
            self._spares.pop().discard()
        if self._process:
            self._events.unwatch(self._process.channel.fileno())
            self._process.kill()
        self._process = self._ready_since = None
        with suppress(OSError):
            if left_behind := find_daemon(self._home, "warm"):  # frozen when its listener died
                os.kill(left_behind.pid, signal.SIGKILL)
            self._pid_file.unlink()

    def _start(self) -> None:
        try:
            self._libraries = _libraries_stamp()
            process = self._process = WarmProcess(self._home.sockets, self._engine_names)
        except OSError as error:
            self._fail(error)
            return
        self._events.watch(process.channel.fileno(), lambda: self._hear(process))
        self._events.schedule(self, _LONGEST_START, lambda: self._fail("it hangs"))
        for path in self._home.sockets.glob(mcp_socket(Path(), "*").name):
            if not psutil.pid_exists(int(path.name.partition("-")[2])):
                path.unlink(missing_ok=True)  # of a runner that was killed with no listener

    def _hear(self, process: WarmProcess) -> None:
        """It says only that it is ready. After that, its socket is readable when it has ended."""
        try:
            receive(process.channel)
            # The supervisor watches the listener's version only, so the two must be the same.
            if code_version()["digest"] != self._digest:
                self._fail("the installed code is not the listener's; run `cw up`")
                return
            self._add_spares(process)
        except OSError as error:
            self._fail(error)
            return
        self._events.cancel(self)
        self._ready_since = time.monotonic()
        with suppress(OSError, psutil.Error):  # a full disk must not slow the wakes
            write_private(self._pid_file, json.dumps(Process.of(process.pid)))
        log.info("the warm process is ready, pid %d", process.pid)

    def _add_spares(self, process: WarmProcess) -> None:
        while len(self._spares) < _SPARES:
            self._spares.append(process.fork(is_idle=True))
            self._spares[-1].process()

    def _fail(self, why: object) -> None:
        if self._ready_since and time.monotonic() - self._ready_since > self._pause:
            self._pause = _FIRST_PAUSE
        log.warning("engines start slowly until the warm process is back: %s", why)
        self.stop()
        self._events.schedule(self, self._pause, self._start)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)

    def _check_libraries(self) -> None:
        if self._ready_since and self._libraries != _libraries_stamp():
            self._fail("the installed packages have changed")

    def _answers(self) -> bool:
        """Whether it is ready and still forks, which is shown by replacing the spares."""
        self._check_libraries()
        if not (self._ready_since and self._process):
            return False
        try:
            while self._spares:
                pid = self._spares[-1].process().pid
                self._spares.pop().discard()
                self._process.reap(pid).close()
            self._add_spares(self._process)
        except OSError:
            return False
        return True

    def _wait(self, parent: WarmProcess, fork: Fork, log_path: Path) -> int:
        """The exit status of a runner that has exited or been killed."""
        pid, status = fork.process().pid, None
        self._relayed.discard(fork)
        with fork.channel, suppress(OSError):
            status = int(receive(fork.channel)[0])
        if parent is self._process:
            try:
                with parent.reap(pid) as answer:
                    status = int(receive(answer)[0]) if status is None else status
            except OSError as error:
                self._fail(error)
        mcp_socket(self._home.sockets, pid).unlink(missing_ok=True)
        prune_session_logs(log_path.parent)
        # Only a signal keeps a runner from saying its status, and only its parent knew which.
        return -int(signal.SIGKILL) if status is None else status
