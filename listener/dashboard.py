"""Keeps `cw dashboard` running while the file has a `dashboard.url`.

The listener opens the port and hands it over, so the port answers by the time `cw up` returns.
If the listener crashes, the dashboard stays, and shows that. The next listener replaces it.
"""

import logging
import socket
import subprocess
import time

from wakebus.base.processes import exit_fd
from wakebus.base.python_command import python_module
from wakebus.config.dashboard import Dashboard
from wakebus.home.location import Location
from wakebus.host.daemons import daemon_environment, kill_daemon, remember_daemon
from wakebus.listener.events import Events

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 30


class KeptDashboard:
    def __init__(self, events: Events, location: Location) -> None:
        self._events = events
        self._location = location
        self._settings = Dashboard()
        self._child: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self._pause = _FIRST_PAUSE

    def keep_for(self, settings: Dashboard) -> None:
        if self._child and settings == self._settings:
            return
        self.stop()
        self._settings = settings
        if settings.url:
            self._start()

    def stop(self) -> None:
        self._events.cancel(self)
        if child := self._child:
            self._child = None
            child.kill()
            child.wait()
        kill_daemon(self._location.home, "dashboard")  # that of a listener that crashed

    def _start(self) -> None:
        self._started_at = time.monotonic()
        try:
            with socket.create_server(("127.0.0.1", self._settings.port)) as port:
                child = self._child = subprocess.Popen(
                    python_module("wakebus", "dashboard", f"--socket-fd={port.fileno()}"),
                    stdin=subprocess.DEVNULL,
                    env=daemon_environment(self._location),
                    pass_fds=[port.fileno()],
                    start_new_session=True,
                )
            self._events.watch_once(exit_fd(child.pid), lambda: self._note_exit(child))
            remember_daemon(self._location.home, "dashboard", child.pid)
        except OSError as error:
            self._start_later(error)

    def _note_exit(self, child: subprocess.Popen[bytes]) -> None:
        if child is self._child:
            self._start_later(f"it ended with status {child.wait()}")

    def _start_later(self, why: object) -> None:
        self.stop()
        if time.monotonic() - self._started_at > _LONGEST_PAUSE:
            self._pause = _FIRST_PAUSE
        log.warning("the dashboard is down, and starts again in %gs: %s", self._pause, why)
        self._events.schedule(self, self._pause, self._start)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
