"""The listener's life: start, stay connected, apply the file when told to, stop."""

import logging
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from psycopg.types.json import Jsonb

from wakebus.code_version import code_version
from wakebus.config.settings import Config
from wakebus.doorbell import PROOF_TIMEOUT
from wakebus.errors import Refused, Replaced, Unreachable, WakebusError
from wakebus.launch import Launcher
from wakebus.location import Location, keep_applied_copy
from wakebus.session_role import session_url

from .config_loader import load_apart
from .control import serve_control
from .declaring import declare
from .dispatch import Dispatcher
from .events import Events
from .line import Line
from .mirror import Mirror, mirror_folder
from .sessions import Sessions

log = logging.getLogger(__name__)

PROBE_EVERY = 15
HEARTBEAT_EVERY = 45
_LONGEST_RECONNECT_PAUSE = 0.5


class Listener:
    def __init__(self, config: Config, location: Location) -> None:
        """Fails at once if it cannot work. After that it reconnects for ever."""
        self.config = config
        self.location = location
        self.code = code_version()
        self.events = Events()
        self.line: Line | None = None
        self.mirror: Mirror | None = None
        self._is_stopping = False
        self._sessions_changed = False
        self._awaited_probe: str | None = None
        self._last_outage: str | None = None
        self._clock_offset = time.time() - time.monotonic()
        self.events.on_signals(
            {signal.SIGTERM: self._stop, signal.SIGINT: self._stop, signal.SIGHUP: self._hang_up}
        )

        folder = mirror_folder(config, location)
        line = Line(location.url, location.listen_url)
        self.sessions = Sessions(self.events, self._launcher(line, config))
        me = location.host, location.home.identity(), os.getpid(), Jsonb(self.code)
        # One transaction, so that a refused file leaves no trace of a listener.
        with line.connection.transaction():
            [(self.run,)] = line.call("start_listener", *me, list(config.seats))
            self.changes = declare(line, location.host, None, config)
        location.record()
        self.dispatcher = Dispatcher(self.events, self.sessions, location.host, self.run)
        self.dispatcher.seats = config.seats
        self._mirror_to(folder)
        self._use(line)
        serve_control(
            self.events, location.home, {"reload": self.reload, "code": lambda: self.code}
        )
        log.info("listening as %s, for %d seats", location.host, len(config.seats))

    def _launcher(self, line: Line, config: Config) -> Launcher:
        url = session_url(line.connection, self.location.listen_url, config.session_database)
        return Launcher(self.location, url)

    def _mirror_to(self, folder: Path | None) -> None:
        if self.mirror and self.mirror.folder.path != folder:
            self.mirror.stop()
            self.mirror = None
        if folder and not self.mirror:
            self.mirror = Mirror(folder, self.location)

    def serve(self, on_probe: Callable[[], object] = lambda: None) -> None:
        """`on_probe` is called whenever the loop has shown that it turns."""
        self._on_probe = on_probe
        try:
            while not self._is_stopping:
                try:
                    self.events.run_once(block=not self._has_work())
                    self._guarded(self._work)
                except OSError as error:  # out of disk or descriptors, say, which may pass
                    log.error("%s", error)
                    time.sleep(0.1)
                    self._guarded(self._catch_up)
        finally:
            self._mirror_to(None)
        self._guarded(self._sign_off)
        log.info("stopped; sessions go on")

    def _has_work(self) -> bool:
        return self.line is not None and self.dispatcher.has_work

    def _work(self, line: Line) -> None:
        if self._sessions_changed:
            self._sessions_changed = False
            self.sessions.reconcile(line, after_gap=False)
        if self.dispatcher.has_work:
            self.dispatcher.step(line)
        self.sessions.reports.deliver(line)

    def _sign_off(self, line: Line) -> None:
        self.sessions.reports.deliver(line)
        line.call("stop_listener", self.run)
        line.close()

    def _guarded(self, step: Callable[[Line], object]) -> None:
        if not (line := self.line):
            return
        try:
            step(line)
        except Replaced:
            raise
        except WakebusError as error:
            if line.connection.closed or line.doorbell.connection.closed:
                self._lose_line(str(error))
            else:
                log.error("%s", error)
                self.events.schedule("retry", 2, self._note_sessions_changed)

    def _note_sessions_changed(self) -> None:
        self._sessions_changed = True

    def _use(self, line: Line) -> None:
        """The doorbell is listening by now, so nothing falls between it and this catch-up."""
        self.line, self._last_outage = line, None
        self.events.watch(line.doorbell.fd, lambda: self._guarded(self._hear))
        self.events.schedule("probe", PROBE_EVERY, lambda: self._guarded(self._probe))
        self.events.schedule("heartbeat", HEARTBEAT_EVERY, lambda: self._guarded(self._beat))
        self._guarded(self._catch_up)
        self._guarded(lambda line: self.sessions.reconcile(line, after_gap=True))
        self._guarded(self._hear)

    def _catch_up(self, line: Line) -> None:
        rows = line.call("resume_listener", self.location.host, self.run)
        self.dispatcher.look_at(name for (name,) in rows)
        self._sessions_changed = True
        if self.mirror:
            self.mirror.look_at_all()

    def _lose_line(self, why: str) -> None:
        if self.line:
            log.warning("lost the database, reconnecting: %s", why)
            self.events.unwatch(self.line.doorbell.fd)
            self.events.cancel("unheard")
            self.line.close()
            self.line = None
            self.events.schedule("reconnect", 0.05, self._reconnect)

    def _reconnect(self) -> None:
        if self.line:
            return
        self._on_probe()
        try:
            line = Line(self.location.url, self.location.listen_url)
        except WakebusError as error:
            if str(error) != self._last_outage:
                log.warning("%s", error)
            self._last_outage = str(error)
            self.events.schedule("reconnect", _LONGEST_RECONNECT_PAUSE, self._reconnect)
        else:
            log.info("reconnected")
            self._use(line)

    def _hear(self, line: Line) -> None:
        for ring in line.doorbell.take():
            what, host, seat, *_ = *ring.split(" "), "", ""
            if ring == self._awaited_probe:
                self.events.cancel("unheard")
                self._on_probe()
            elif host not in (self.location.host, "*"):
                continue
            elif what == "board":
                if self.mirror:
                    self.mirror.look_at(seat)
            elif what == "clock":
                self.dispatcher.look_at_clock(seat)
            else:
                self.dispatcher.look_at([seat])
                self._sessions_changed |= what == "sessions"

    def _probe(self, line: Line) -> None:
        self.events.schedule("probe", PROBE_EVERY, lambda: self._guarded(self._probe))
        self._awaited_probe = line.send_probe()
        self.events.schedule("unheard", PROOF_TIMEOUT, lambda: self._lose_line("LISTEN went deaf"))
        # Timers count in monotonic time, which stands still while a laptop sleeps.
        offset, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if abs(self._clock_offset - offset) > 2:
            self._catch_up(line)

    def _beat(self, line: Line) -> None:
        self.events.schedule("heartbeat", HEARTBEAT_EVERY, lambda: self._guarded(self._beat))
        alive = [id_ for id_, it in self.sessions.running.items() if it.note.process.is_alive()]
        missed = line.call("heartbeat", self.location.host, self.run, alive)
        self.dispatcher.look_at(name for (name,) in missed)

    def reload(self) -> list[str]:
        config, location = load_apart(self.location.config_path)
        if not location.is_same_bus(self.location):
            raise Refused("The name, host or database has changed. Run `cw down`, then `cw up`.")
        self._guarded(self._probe)
        self._reconnect()
        if not (line := self.line):
            raise Unreachable(self._last_outage)
        launcher, folder = self._launcher(line, config), mirror_folder(config, location)
        changes = declare(line, location.host, self.config, config)
        line.call("set_host_down", location.host, location.home.identity(), False)
        self.config, self.dispatcher.seats, self.sessions.launcher = config, config.seats, launcher
        location.record()
        keep_applied_copy(location.config_path)
        self._mirror_to(folder)
        self._catch_up(line)
        log.info("applied the file: %s", "; ".join(changes) or "nothing changed")
        return changes

    def _hang_up(self) -> None:
        try:
            self.reload()
        except (WakebusError, OSError) as error:
            log.error("kept the old settings: %s", error)

    def _stop(self) -> None:
        self._is_stopping = True
