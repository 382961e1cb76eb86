"""The listener's life: start, stay connected, apply the file when told to, stop."""

import logging
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from psycopg.types.json import Jsonb

from wakebus.base.code_version import code_version
from wakebus.base.errors import Refused, Replaced, Unreachable, WakebusError
from wakebus.config.settings import Config
from wakebus.db.doorbell import PROOF_TIMEOUT
from wakebus.db.session_role import session_url
from wakebus.home.location import Location
from wakebus.home.logs import newest_logged_session
from wakebus.listener.admin_socket import serve_admin_socket
from wakebus.listener.apply_config import declare
from wakebus.listener.board_files.mirror import Mirror, mirror_folder
from wakebus.listener.config_loader import Loaded, load_apart
from wakebus.listener.connections import Connections
from wakebus.listener.dashboard import KeptDashboard
from wakebus.listener.dispatch import Dispatcher
from wakebus.listener.events import Events
from wakebus.listener.postgres_restarts import PostgresRestarts
from wakebus.listener.sessions import Sessions
from wakebus.sessions.checkout_renaming import follow_renames
from wakebus.sessions.launch import Launcher

log = logging.getLogger(__name__)

PROBE_EVERY = 15
HEARTBEAT_EVERY = 45
_LONGEST_RECONNECT_PAUSE = 0.5


class Listener:
    def __init__(self, loaded: Loaded) -> None:
        """Fails at once if it cannot work. After that it reconnects for ever."""
        config, location, _ = loaded
        self.config = config
        self.location: Location = location
        self.code = code_version()
        self.events = Events()
        self.database: Connections | None = None
        self.mirror: Mirror | None = None
        self._dashboard = KeptDashboard(self.events, location)
        self._restarts = PostgresRestarts(location.home)
        self._is_stopping = False
        self._sessions_changed = False
        self._awaited_probe: str | None = None
        self._last_outage: str | None = None
        self._clock_offset = time.time() - time.monotonic()
        self.events.on_signals(
            {signal.SIGTERM: self._stop, signal.SIGINT: self._stop, signal.SIGHUP: self._hang_up}
        )

        folder = mirror_folder(config, location)
        database = Connections(location.url, location.listen_url)
        self.sessions = Sessions(self.events, self._launcher(database, config))
        me = location.host, location.home.identity(), os.getpid(), Jsonb(self.code)
        # One transaction, so that a refused file leaves no trace of a listener.
        with database.connection.transaction():
            [(self.run,)] = database.call("start_listener", *me, list(config.seats))
            # A restored database would otherwise reuse the numbers of logs that are here.
            database.call("number_sessions_after", newest_logged_session(location.home.logs))
            self.changes = declare(
                database, location.host, None, config, location.config_path.parent
            )
        follow_renames(location.home, config)
        loaded.record_as_applied()
        self.dispatcher = Dispatcher(self.events, self.sessions, location.host, self.run)
        self.dispatcher.seats = config.seats
        self._mirror_to(folder)
        self.sessions.warm.keep_for(config, self.code["digest"])
        self._dashboard.keep_for(config.dashboard)
        self._use(database)
        commands: dict[str, Callable[[], object]] = {
            "reload": self.reload,
            "code": lambda: self.code,
            "catch up": lambda: self._guarded(self._catch_up),
        }
        serve_admin_socket(self.events, location.home, commands)
        log.info("listening as %s, for %d seats", location.host, len(config.seats))

    def _launcher(self, database: Connections, config: Config) -> Launcher:
        url = session_url(database.connection, self.location.listen_url, config.session_database)
        return Launcher(self.location, config, url)

    def _mirror_to(self, folder: Path | None) -> None:
        if self.mirror and self.mirror.folder.path != folder:
            self.mirror.stop()
            self.mirror = None
        if folder and not self.mirror:
            self.mirror = Mirror(folder, self.location)

    def serve(self, on_probe: Callable[[], object] = lambda: None) -> None:
        """`on_probe` is called whenever the loop has shown that it is not stuck."""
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
            self.sessions.prepare_to_stop()
            self._dashboard.stop()
        finally:
            self._mirror_to(None)
            self.sessions.warm.stop()
        self._guarded(self._sign_off)
        log.info("stopped; sessions go on")

    def _has_work(self) -> bool:
        return self.database is not None and self.dispatcher.has_work

    def _work(self, database: Connections) -> None:
        if self._sessions_changed:
            self._sessions_changed = False
            self.sessions.reconcile(database, after_gap=False)
        if self.dispatcher.has_work:
            self.dispatcher.step(database)
        self.sessions.outbox.deliver(database)

    def _sign_off(self, database: Connections) -> None:
        self.sessions.outbox.deliver(database)
        database.call("stop_listener", self.run)
        database.close()

    def _guarded(self, step: Callable[[Connections], object]) -> None:
        if not (database := self.database):
            return
        try:
            step(database)
        except Replaced:
            raise
        except WakebusError as error:
            if database.connection.closed or database.doorbell.connection.closed:
                self._lose_database(str(error))
            else:
                log.error("%s", error)
                self.events.schedule("retry", 2, self._note_sessions_changed)

    def _note_sessions_changed(self) -> None:
        self._sessions_changed = True

    def _use(self, database: Connections) -> None:
        """LISTEN has begun by now, so the catch-up below can miss nothing."""
        self.database, self._last_outage = database, None
        self.events.watch(database.doorbell.fd, lambda: self._guarded(self._hear))
        self.events.schedule("probe", PROBE_EVERY, lambda: self._guarded(self._probe))
        self.events.schedule("heartbeat", HEARTBEAT_EVERY, lambda: self._guarded(self._beat))
        self._guarded(self._catch_up)
        self._guarded(lambda database: self.sessions.reconcile(database, after_gap=True))
        self._guarded(self._restarts.tell_operator)
        self._guarded(self._hear)

    def _catch_up(self, database: Connections) -> None:
        rows = database.call("resume_listener", self.location.host, self.run)
        self.dispatcher.look_at(name for (name,) in rows)
        self.dispatcher.look_at_schedules()
        self._sessions_changed = True
        if self.mirror:
            self.mirror.look_at_all()

    def _lose_database(self, why: str) -> None:
        if self.database:
            log.warning("lost the database, reconnecting: %s", why)
            self.events.unwatch(self.database.doorbell.fd)
            self.events.cancel("unheard")
            self.database.close()
            self.database = None
            self.sessions.warm.end_relay()
            self.events.schedule("reconnect", 0.05, self._reconnect)

    def _reconnect(self) -> None:
        if self.database:
            return
        self._on_probe()
        try:
            database = Connections(self.location.url, self.location.listen_url)
        except WakebusError as error:
            if str(error) != self._last_outage:
                log.warning("%s", error)
            self._last_outage = str(error)
            if self.location.embedded:
                self._restarts.start_if_crashed()
            self.events.schedule("reconnect", _LONGEST_RECONNECT_PAUSE, self._reconnect)
        else:
            log.info("reconnected")
            self._use(database)

    def _hear(self, database: Connections) -> None:
        for ring in database.doorbell.take():
            what, host, seat, *_ = *ring.split(" "), "", ""
            if ring == self._awaited_probe:
                self.events.cancel("unheard")
                self._on_probe()
            elif not ring:  # only the turns' bell has no text
                self.sessions.warm.end_relay()
            elif host not in (self.location.host, "*"):
                continue
            elif what == "board":
                if self.mirror:
                    self.mirror.look_at(seat)
            elif what == "stop":
                self.sessions.end_leftovers_of(seat)
            elif what == "schedules":
                self.dispatcher.look_at_schedules()
            elif what == "clock":
                self.dispatcher.look_at_clock(seat)
            else:
                self.dispatcher.look_at([seat])
                self._sessions_changed |= what == "sessions"

    def _probe(self, database: Connections) -> None:
        self.events.schedule("probe", PROBE_EVERY, lambda: self._guarded(self._probe))
        self._awaited_probe = database.send_probe()
        self.events.schedule(
            "unheard", PROOF_TIMEOUT, lambda: self._lose_database("LISTEN no longer delivers")
        )
        # Timers count in monotonic time, which stands still while a laptop sleeps.
        offset, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if abs(self._clock_offset - offset) > 2:
            self._catch_up(database)

    def _beat(self, database: Connections) -> None:
        self.events.schedule("heartbeat", HEARTBEAT_EVERY, lambda: self._guarded(self._beat))
        alive = [id_ for id_, it in self.sessions.running.items() if it.note.process.is_alive()]
        missed = database.call("heartbeat", self.location.host, self.run, alive)
        self.dispatcher.look_at(name for (name,) in missed)

    def reload(self) -> list[str]:
        config, location, _ = loaded = load_apart(self.location.config_path)
        if not location.is_same_bus(self.location):
            raise Refused("The name, host or database has changed. Run `cw down`, then `cw up`.")
        self._guarded(self._probe)
        self._reconnect()
        if not (database := self.database):
            raise Unreachable(self._last_outage)
        launcher, folder = self._launcher(database, config), mirror_folder(config, location)
        changes = declare(database, location.host, self.config, config, location.config_path.parent)
        follow_renames(location.home, config)
        database.call("set_host_down", location.host, location.home.identity(), False)
        self.config, self.dispatcher.seats, self.sessions.launcher = config, config.seats, launcher
        loaded.record_as_applied()
        self._mirror_to(folder)
        self.sessions.warm.keep_for(config, self.code["digest"])
        self._dashboard.keep_for(config.dashboard)
        self._catch_up(database)
        log.info("applied the file: %s", "; ".join(changes) or "nothing changed")
        return changes

    def _hang_up(self) -> None:
        try:
            self.reload()
        except (WakebusError, OSError) as error:
            log.error("kept the old settings: %s", error)

    def _stop(self) -> None:
        self._is_stopping = True
