"""The processes of this host's sessions: starting, adopting and ending them."""

import logging
import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from wakebus.base.processes import Process, end_family, exit_fd
from wakebus.config.settings import Seat
from wakebus.engines import runner_command
from wakebus.home.logs import prune_session_logs, start_relay
from wakebus.home.paths import private_folder
from wakebus.home.session_notes import SessionNote, notes_of
from wakebus.listener.connections import Connections
from wakebus.listener.events import Events
from wakebus.listener.outbox import Outbox
from wakebus.sessions.launch import Launcher, session_mark

log = logging.getLogger(__name__)

_NOTIFY_TIMEOUT = 60
_LOG_FLUSH_TIMEOUT = 0.5


@dataclass
class Running:
    note: SessionNote
    child: subprocess.Popen[bytes] | None = None  # None when adopted
    relay: Process | None = None
    is_ending: bool = False


def _spawn(
    argv: list[str], folder: Path, environment: dict[str, str], text: str
) -> subprocess.Popen[bytes]:
    reader, writer = os.pipe()
    os.write(writer, f"{text}\n".encode())  # far smaller than a pipe holds
    os.close(writer)
    try:
        return subprocess.Popen(
            argv,
            stdin=reader,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
    finally:
        os.close(reader)


class Sessions:
    def __init__(self, events: Events, launcher: Launcher) -> None:
        self.events = events
        self.launcher = launcher
        self.running: dict[int, Running] = {}
        self.outbox = Outbox(events)

    def boot(
        self,
        name: str,
        seat: Seat,
        session: int,
        token: str,
        text: str,
        conversation: str | None,
        *,
        log_folder: str,
    ) -> None:
        launcher, child = self.launcher, None
        try:
            if seat.engine:
                private_folder(launcher.home.seat_folder(name))
            environment = launcher.environment(name, seat, session, token, conversation)
            argv = runner_command() if seat.engine else list(seat.command or seat.notify)
            child = _spawn(argv, launcher.folder(seat), environment, text)
            origin = "notify" if seat.human else "boot"
            config = str(launcher.location.config_path)
            note = SessionNote(config, name, session, origin, *Process.of(child.pid))
            log_path = launcher.home.session_log(log_folder, session)
            relay = self._start_log(child, log_path)
            self._track(Running(note, child, relay), exit_fd(child.pid))
        except (OSError, psutil.Error) as error:
            if child:  # a session that cannot be watched must not run
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
            cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else error
            self.fail(name, session, f"it cannot be started ({str(cause).removesuffix(': None')})")
            return
        self._record(note, log_path)
        note.save()
        log.info("%s: session %d started, pid %d", name, session, child.pid)

    def fail(self, name: str, session: int, why: str) -> None:
        log.warning("%s: %s", name, why)
        self.outbox.add("end_session", session, 127, why)

    def _record(self, note: SessionNote, log_path: Path) -> None:
        self.outbox.add("record_process", note.session, note.pid, note.birth, str(log_path))

    def _start_log(self, child: subprocess.Popen[bytes], log_path: Path) -> Process:
        relay = start_relay(child, log_path)

        def finished() -> None:
            relay.wait()
            prune_session_logs(log_path.parent)

        self.events.watch_once(exit_fd(relay.pid), finished)
        return Process.of(relay.pid)

    def _track(self, running: Running, fd: int) -> None:
        self.running[running.note.session] = running
        self.events.watch_once(fd, lambda: self._exited(running))
        if running.note.origin == "notify":
            self.events.schedule(running.note, _NOTIFY_TIMEOUT, lambda: self._end(running))

    def _exited(self, running: Running) -> None:
        note = running.note
        if note.origin != "connect":
            # Leftovers would work on in the checkout, beside the seat's next session.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(note.pid, signal.SIGKILL)
        status = running.child.wait() if running.child else 0
        if status:
            self._end(running)  # after a crash, also what left its process group
        self.events.cancel(note)
        note.remove()
        if self.running.get(note.session) is not running:
            return
        self.launcher.home.nudge_socket(note.session).unlink(missing_ok=True)

        def report() -> None:
            self.events.cancel(note)
            if self.running.pop(note.session, None):
                self.outbox.add("end_session", note.session, status)
                log.info("%s: session %d ended with status %d", note.seat, note.session, status)

        # A failure notice points to the log, so the last words should be in it by then.
        if status and running.relay and (fd := running.relay.exit_fd()) is not None:
            self.events.watch_once(fd, report)
            self.events.schedule(note, _LOG_FLUSH_TIMEOUT, report)
        else:
            report()

    def _end(self, running: Running) -> None:
        if not running.is_ending:
            running.is_ending = True
            mark = session_mark(self.launcher.home, running.note.session)
            threading.Thread(target=end_family, args=(running.note.process, mark)).start()

    def reconcile(self, database: Connections, *, after_gap: bool) -> None:
        """Adopts live sessions, reclaims the leases of dead ones, and ends revoked ones."""
        self.outbox.deliver(database)
        location = self.launcher.location
        rows = database.call("running_sessions", location.host)
        notes = {note.session: note for note in notes_of(location.config_path)} if after_gap else {}
        for session, seat, origin, pid, birth, is_revoked, nudge_unheeded in rows:
            if session not in self.running and not self.outbox.has_ended(session):
                note = SessionNote(str(location.config_path), seat, session, origin, pid, birth)
                self._adopt(note if pid else notes.get(session), session, is_recorded=bool(pid))
            if is_revoked and session in self.running:
                self._end(self.running[session])
            elif after_gap and nudge_unheeded:
                database.call("repeat_nudge", session)

        for session in self.running.keys() - {row[0] for row in rows}:
            unknown = self.running.pop(session)
            if unknown.note.origin != "connect":
                self._end(unknown)
        for note in notes.values():
            if not note.process.is_alive():
                note.remove()
        self.outbox.deliver(database)

    def _adopt(self, note: SessionNote | None, session: int, *, is_recorded: bool) -> None:
        if note is None:
            self.outbox.add("end_session", session, None)  # a boot that was never carried out
            return
        adopted, home = Running(note), self.launcher.home
        if not is_recorded:
            self._record(note, home.session_log(note.seat, session))
        if (fd := note.process.exit_fd()) is not None:
            self._track(adopted, fd)
            log.info("%s: adopted session %d, pid %d", note.seat, session, note.pid)
            return
        if note.origin != "connect":
            self._end(adopted)  # whatever it left behind
        by_down = home.interrupted.exists() and str(session) in home.interrupted.read_text().split()
        self.outbox.add("end_session", session, None if by_down else 0)
        log.info("%s: reclaimed the lease of the dead session %d", note.seat, session)
