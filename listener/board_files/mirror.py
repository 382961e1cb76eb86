"""Keeps the board's keys and the files of its folder the same. The rules are in board/files.sql.

It has its own thread and connection, so that a large board or a slow disk delays no wake.
"""

import hashlib
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from wakebus.base.errors import BadUsage, Refused, WakebusError
from wakebus.base.text import printable
from wakebus.config.settings import Config
from wakebus.db.calls import call
from wakebus.db.connection import Connection, connect, translated_errors
from wakebus.home.location import Location
from wakebus.listener.board_files.folder import BoardFolder, Unfinished, is_ignored, is_scratch
from wakebus.listener.board_files.restoring import reset_after_restore
from wakebus.listener.board_files.watcher import BoardWatcher

log = logging.getLogger(__name__)

_ALL, _STOP = "/all", "/stop"  # no key starts with a slash
_RETRY = 1.0


def mirror_folder(config: Config, location: Location) -> Path | None:
    if not config.board:
        return None
    folder = config.board.resolve()
    # Any seat can write any key, and so any file in the folder.
    if any(
        path.resolve().is_relative_to(folder) for path in (location.config_path, location.home.path)
    ):
        raise BadUsage(
            f"board: {folder} holds the bus's own files, which a key could then overwrite. "
            "Give the board a folder of its own, like `board: board`."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadUsage(f"board: cannot make the folder {folder}: {error.strerror}.") from None
    return folder


class Mirror:
    def __init__(self, path: Path, location: Location) -> None:
        self.folder = BoardFolder(path)
        self._location = location
        self._name = f"{location.host}:{path}"
        self._connection: Connection | None = None
        self._asked: SimpleQueue[str] = SimpleQueue()
        self._pending: dict[str, None] = {}  # the newest goes first, ahead of any backlog
        self._postponed: dict[str, float] = {}
        self._refused: dict[str, str] = {}
        self._untold: list[str] = []
        self._watcher = BoardWatcher(self.folder, self.look_at, self.look_at_all)
        self._worker = threading.Thread(target=self._run, name="board mirror", daemon=True)
        self._watcher.start()
        self._worker.start()

    def look_at(self, key: str) -> None:
        if not is_ignored(key):
            self._asked.put(key)

    def look_at_all(self) -> None:
        self._asked.put(_ALL)

    def stop(self) -> None:
        self._asked.put(_STOP)
        self._watcher.stop()
        self._worker.join(3)

    def _run(self) -> None:
        while (key := self._next()) != _STOP:
            try:
                if key == _ALL:
                    self._find_differences()
                else:
                    self._sync_or_refuse(key)
                if self._untold and not self._pending:
                    self._tell_operator()
            except WakebusError as error:
                log.warning("board: %s will be tried again: %s", printable(key), error)
                self._postponed[key] = time.monotonic() + _RETRY
                if not self._connection or self._connection.closed:
                    time.sleep(_RETRY / 4)
            except Exception:
                log.exception("board: cannot mirror %s", printable(key))
        if self._connection:
            self._connection.close()

    def _next(self) -> str:
        while True:
            now = time.monotonic()
            for key in [key for key, due in self._postponed.items() if due <= now]:
                del self._postponed[key]
                self._pending[key] = None
            timeout = min(self._postponed.values()) - now if self._postponed else None
            with suppress(Empty):
                while (key := self._asked.get(not self._pending, timeout)) != _STOP:
                    self._pending.pop(key, None)
                    self._pending[key] = None
                return _STOP
            if self._pending:
                return self._pending.popitem()[0]

    def _call(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        if not self._connection or self._connection.closed:
            self._connection = self._connect()
        return call(self._connection, function, arguments)

    def _connect(self) -> Connection:
        connection = connect(self._location.listen_url, "wakebus mirror")
        try:
            with translated_errors():
                connection.execute("SET lock_timeout = '200ms'; SET idle_session_timeout = 0")
            connection.prepare_threshold = 0  # only now, as two statements cannot be prepared
            # On every connection, since the bus may have been restored while this host slept.
            if reset_after_restore(connection, self.folder, self._location.host):
                self.look_at_all()
        except BaseException:
            connection.close()
            raise
        return connection

    def _find_differences(self) -> None:
        known = self._call("mirrored_keys", self._name)
        differing = {key for key, _, _ in known}.union(self.folder.names())
        for key, digest, modified in known:
            with suppress(OSError, Refused):
                file = digest and self.folder.read(key)
                if (
                    file
                    and file.status.st_mtime_ns == modified
                    and hashlib.sha256(file.data).digest() == digest
                ):
                    differing.remove(key)
        self._pending = dict.fromkeys(differing) | self._pending

    def _sync_or_refuse(self, key: str) -> None:
        try:
            self._sync(key)
            self._refused.pop(key, None)
        except Unfinished as unfinished:
            self._postponed[key] = time.monotonic() + unfinished.pause
        except (Refused, OSError) as error:
            why = f"{error.strerror}." if isinstance(error, OSError) else str(error)
            if self._refused.get(key) != why and not is_scratch(key):
                self._refused[key] = why
                name = str(self.folder.path / key).encode(errors="replace").decode()
                self._untold.append(printable(f"{name}: {why}"))
                log.warning("board: %s", self._untold[-1])

    def _sync(self, key: str) -> None:
        file = self.folder.read(key, only_finished=True)
        text = file.text if file else None
        modified = file.status.st_mtime_ns if file else None
        author = f"file@{self._location.host}"
        for version, value in self._call(
            "sync_file", self._name, author, key, text, modified, not is_scratch(key)
        ):
            if value != text:
                modified = self.folder.replace(key, file, value)
            self._call("record_file", self._name, key, version, modified)

    def _tell_operator(self) -> None:
        more = len(self._untold) - 10
        lines = [
            f"These board files on {self._location.host} are left as they are, and not mirrored:",
            *self._untold[:10],
            *([f"and {more} more, which the listener's log names."] if more > 0 else []),
        ]
        self._call("tell_operator", "\n".join(lines))
        self._untold.clear()
