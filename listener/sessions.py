"""The processes of this host's sessions: starting, adopting and ending them."""

import logging
import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wakebus.config.settings import Seat
from wakebus.home import private_folder
from wakebus.launch import Launcher, session_mark
from wakebus.logs import prune_session_logs, start_relay
from wakebus.processes import Process, end_family, exit_fd
from wakebus.session_notes import SessionNote, notes_of

from .events import Events
from .line import Line

log = logging.getLogger(__name__)

_NOTIFY_TIMEOUT = 60
_LOG_FLUSH_TIMEOUT = 0.5


@dataclass
class Running:
    note: SessionNote
    log_path: Path | None = None
    child: subprocess.Popen[bytes] | None = None  # None when adopted
    relay: Process | None = None
    is_ending: bool = False


class Sessions:
    """`exits` and `unrecorded` hold what the database has yet to hear, through any outage."""

    def __init__(self, events: Events, launcher: Launcher) -> None:
        self.events = events
        self.launcher = launcher
        self.running: dict[int, Running] = {}
        self.exits: dict[int, tuple[int | None, str | None]] = {}
        self.unrecorded: list[Running] = []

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
        launcher = self.launcher
        argv = launcher.argv(seat)
        reader, writer = os.pipe()
        os.write(writer, f"{text}\n".encode())  # far smaller than a pipe holds
        os.close(writer)
        try:
            if seat.engine:
                private_folder(launcher.home.seat_folder(name))
            child = subprocess.Popen(
                argv,
                stdin=reader,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=launcher.folder(seat),
                env=launcher.environment(name, seat, session, token, conversation),
                start_new_session=True,
            )
        except OSError as error:
            self.fail(name, session, f"it cannot be started ({error.strerror}: {error.filename})")
            return
        finally:
            os.close(reader)

        origin = "notify" if seat.human else "boot"
        config = str(launcher.location.config_path)
        note = SessionNote(config, name, session, origin, *Process.of(child.pid))
        started = Running(note, launcher.home.session_log(log_folder, session), child)
        self._track(started, exit_fd(child.pid))
        self.unrecorded.append(started)
        self._start_log(started)
        note.save()
        log.info("%s: session %d started, pid %d", name, session, child.pid)

    def fail(self, name: str, session: int, why: str) -> None:
        log.warning("%s: %s", name, why)
        self.exits[session] = 127, why

    def _start_log(self, started: Running) -> None:
        assert started.child and started.log_path
        folder = started.log_path.parent
        relay = start_relay(started.child, started.log_path)
        started.relay = Process.of(relay.pid)

        def finished() -> None:
            relay.wait()
            prune_session_logs(folder)

        self.events.watch_once(exit_fd(relay.pid), finished)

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
        self.events.cancel(note)
        note.remove()
        if self.running.get(note.session) is not running:
            return
        self.launcher.home.nudge_socket(note.session).unlink(missing_ok=True)

        def report() -> None:
            self.events.cancel(note)
            if self.running.pop(note.session, None):
                self.exits[note.session] = status, None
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

    def report(self, line: Line) -> None:
        while self.unrecorded:
            started = self.unrecorded[0]
            note = started.note
            line.call("record_process", note.session, note.pid, note.birth, str(started.log_path))
            del self.unrecorded[0]
        for session, (status, failure) in list(self.exits.items()):
            # Moved to the back first, so that one that keeps failing blocks no other.
            self.exits[session] = self.exits.pop(session)
            line.call("end_session", session, status, failure)
            del self.exits[session]

    def reconcile(self, line: Line, *, after_gap: bool) -> None:
        """Adopts live sessions, reclaims the leases of dead ones, and ends revoked ones."""
        self.report(line)
        location = self.launcher.location
        rows = line.call("running_sessions", location.host)
        notes = {note.session: note for note in notes_of(location.config_path)} if after_gap else {}
        for session, seat, origin, pid, birth, is_revoked, nudge_unheeded in rows:
            if session not in self.running:
                note = SessionNote(str(location.config_path), seat, session, origin, pid, birth)
                self._adopt(note if pid else notes.get(session), session, is_recorded=bool(pid))
            if is_revoked and session in self.running:
                self._end(self.running[session])
            elif after_gap and nudge_unheeded:
                line.call("repeat_nudge", session)

        for session in self.running.keys() - {row[0] for row in rows}:
            unknown = self.running.pop(session)
            if unknown.note.origin != "connect":
                self._end(unknown)
        for note in notes.values():
            if not note.process.is_alive():
                note.remove()
        self.report(line)

    def _adopt(self, note: SessionNote | None, session: int, *, is_recorded: bool) -> None:
        if note is None:
            self.exits[session] = None, None  # its boot was committed, but never carried out
            return
        adopted = Running(note, self.launcher.home.session_log(note.seat, session))
        if not is_recorded:
            self.unrecorded.append(adopted)
        if (fd := note.process.exit_fd()) is not None:
            self._track(adopted, fd)
            log.info("%s: adopted session %d, pid %d", note.seat, session, note.pid)
            return
        if note.origin != "connect":
            self._end(adopted)  # whatever it left behind
        self.exits[session] = 0, None
        log.info("%s: reclaimed the lease of the dead session %d", note.seat, session)
