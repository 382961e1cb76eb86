"""The processes of this host's sessions: starting, adopting and ending them."""

import logging
import os
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import psutil

from wakebus.base.processes import Process, end_family, exit_fd, kill_group
from wakebus.base.python_command import python_module
from wakebus.config.settings import Seat
from wakebus.engines import runner_command
from wakebus.home.logs import prune_session_logs, start_relay
from wakebus.home.paths import private_folder
from wakebus.home.session_notes import SessionNote, notes_of
from wakebus.listener.connections import Connections
from wakebus.listener.events import Events
from wakebus.listener.outbox import Outbox
from wakebus.listener.session_endings import SHUTDOWN_STATUSES, record_clean_stop, take_clean_stop
from wakebus.listener.warm import ForkedRunner, Warm
from wakebus.sessions import worktree_start
from wakebus.sessions.launch import Launcher, session_mark
from wakebus.sessions.leftovers import end_leftovers, find_leftovers, remove_unused_terminal_folders
from wakebus.sessions.pages import SESSION_SECONDS, pager_command

log = logging.getLogger(__name__)

_LOG_FLUSH_TIMEOUT = 0.5
# How long after a session's SIGTERM the listener's own may come, in a shutdown.
_SHUTDOWN_GAP = 1
_BOOTS_BETWEEN_CLEANUPS = 500


Child = subprocess.Popen[bytes] | ForkedRunner


@dataclass
class Running:
    note: SessionNote
    child: Child | None = None  # None when adopted
    relay: Process | None = None
    is_ending: bool = False
    may_be_shutdown: bool = False  # it died of a signal that the listener did not send
    status: int | None = None  # once it has exited

    def reap(self) -> int:
        """For one that has exited. An adopted session's status is unknown, and counts as 0."""
        if self.status is None:
            self.status = self.child.wait() if self.child else 0
            self.may_be_shutdown = self.status in SHUTDOWN_STATUSES and not self.is_ending
        return self.status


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
        self._was_only_restarted = take_clean_stop(launcher.home)
        self._boots = 0
        self._stopped_seats: set[str] = set()
        self.warm = Warm(events, launcher.home)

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
        child: Child | None = None
        try:
            if seat.engine:
                private_folder(launcher.home.seat_folder(name))
            environment = launcher.environment(name, seat, session, token, conversation)
            argv = runner_command() if seat.engine else list(seat.command)
            if seat.human:
                argv = pager_command(launcher.location)
            if seat.worktree and seat.command:
                argv = python_module(worktree_start.__name__, *argv)
            folder = launcher.folder(seat)
            log_path = launcher.home.session_log(log_folder, session)
            if seat.engine:
                child = self.warm.launch(folder, environment, text, log_path)
            child = child or _spawn(argv, folder, environment, text)
            origin = "notify" if seat.human else "boot"
            config = str(launcher.location.config_path)
            note = SessionNote(config, name, session, origin, *Process.of_child(child.pid))
            relay = None  # a forked runner writes its log itself
            if not isinstance(child, ForkedRunner):
                relay = self._start_log(child, log_path, environment)
            self._track(Running(note, child, relay), exit_fd(child.pid))
        except (OSError, psutil.Error) as error:
            if child:  # a session that cannot be watched must not run
                kill_group(child.pid)
                child.wait()
            cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else error
            self.fail(name, session, f"it cannot be started ({str(cause).removesuffix(': None')})")
            return
        self._record(note, log_path)
        note.save()
        log.info("%s: session %d started, pid %d", name, session, child.pid)
        launcher.terminal_folder(session + 1)  # so that the next boot need not wait to make it
        self._boots += 1
        if self._boots % _BOOTS_BETWEEN_CLEANUPS == 0:
            arguments = (launcher.location, session - _BOOTS_BETWEEN_CLEANUPS // 2)
            threading.Thread(target=remove_unused_terminal_folders, args=arguments).start()

    def fail(self, name: str, session: int, why: str) -> None:
        log.warning("%s: %s", name, why)
        self.outbox.add("end_session", session, 127, why)

    def _record(self, note: SessionNote, log_path: Path) -> None:
        self.outbox.add("record_process", note.session, note.pid, note.birth, str(log_path))

    def _start_log(
        self, child: subprocess.Popen[bytes], log_path: Path, environment: dict[str, str]
    ) -> Process:
        relay = start_relay(child.stdout, log_path, environment)

        def finished() -> None:
            relay.wait()
            prune_session_logs(log_path.parent)

        self.events.watch_once(exit_fd(relay.pid), finished)
        return Process.of_child(relay.pid)

    def _track(self, running: Running, fd: int) -> None:
        self.running[running.note.session] = running
        self.events.watch_once(fd, lambda: self._exited(running))
        if running.note.origin == "notify":
            self.events.schedule(running.note, SESSION_SECONDS, lambda: self._end(running))

    def _exited(self, running: Running) -> None:
        note = running.note
        if note.origin != "connect":
            # Or they would go on working in the checkout, beside the seat's next session.
            kill_group(note.pid)
        status = running.reap()
        # After a crash, and so after an unknown status too, an engine might go on spending.
        if status or (note.origin == "boot" and not running.child):
            self._end(running)
        self.events.cancel(note)
        note.remove()
        if self.running.get(note.session) is not running:
            return
        self.launcher.home.nudge_socket(note.session).unlink(missing_ok=True)

        def record_end() -> None:
            self.events.cancel(note)
            if self.running.pop(note.session, None):
                self.outbox.add("end_session", note.session, status)
                log.info("%s: session %d ended with status %d", note.seat, note.session, status)

        if running.may_be_shutdown:
            self.events.schedule(note, _SHUTDOWN_GAP, record_end)
        # A failure notice points to the log, so the last output should be in it by then.
        elif status and running.relay and (fd := running.relay.exit_fd()) is not None:
            self.events.watch_once(fd, record_end)
            self.events.schedule(note, _LOG_FLUSH_TIMEOUT, record_end)
        else:
            record_end()

    def end_leftovers_of(self, seat: str) -> None:
        def end() -> None:
            leftovers = find_leftovers(self.launcher.location, self._stopped_seats)
            self._stopped_seats.clear()
            threading.Thread(target=end_leftovers, args=(self.launcher.home, leftovers)).start()

        # After a pause, so that `cw stop --all` costs one search and not one for each seat.
        self._stopped_seats.add(seat)
        self.events.schedule("leftovers", 0.05, end)

    def prepare_to_stop(self) -> None:
        """Leaves the next listener able to tell which sessions were interrupted."""
        for session, running in self.running.items():
            if running.child and not running.note.process.is_alive():
                status = running.reap()
                self.outbox.add("end_session", session, None if running.may_be_shutdown else status)
        record_clean_stop(self.launcher.home)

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
        by_itself = self._was_only_restarted or (
            note.origin == "connect" and note.process.is_of_this_boot
        )
        self.outbox.add("end_session", session, 0 if by_itself else None)
        log.info("%s: reclaimed the lease of the dead session %d", note.seat, session)
