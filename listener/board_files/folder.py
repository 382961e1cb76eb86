"""The files of the board's mirror. Each step of a path is opened without following links."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from wakebus.base.errors import Refused
from wakebus.base.text import BODY_LIMIT, checked_body
from wakebus.listener.board_files.writers import Writers

_DRAFT = ".wakebus-draft"
_SETTLE = 0.05  # some editors save in several steps, and close the file after each
_LONGEST_PAUSE = 2.0
_NEVER_A_KEY = re.compile(r"(^|/)([.#/]|~\$|$)|~$")
_SCRATCH = re.compile(
    r"(\.(sw[a-p]|swx|bak|orig|crswap|kate-swp)|\.te?mp(\.[\w.-]+)?|___jb_(tmp|old)___"
    r"|(^|/)(4913|Thumbs\.db|desktop\.ini))$"
)


def is_ignored(name: str) -> bool:
    """Hidden files and editors' backups, and any name that would lead out of the folder."""
    return bool(_NEVER_A_KEY.search(name))


def is_scratch(name: str) -> bool:
    """A valid key, but far more likely an editor's working file."""
    return bool(_SCRATCH.search(name))


class Unfinished(Exception):
    """Someone is still writing the file. Look again after `pause` seconds."""

    def __init__(self, pause: float = _SETTLE) -> None:
        self.pause = pause


class File(NamedTuple):
    data: bytes  # one byte past the limit at most
    status: os.stat_result

    @property
    def text(self) -> str:
        return checked_body(self.data, "It").removeprefix("\ufeff").replace("\r\n", "\n")


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _status(name: str, parent: int) -> os.stat_result | None:
    try:
        status = os.lstat(name, dir_fd=parent)
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(status.st_mode):
        raise Refused(f"{name} is a link, and links are not followed.")
    return status


def _open(name: str, flags: int, parent: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)


class BoardFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writers = Writers(path)

    def names(self, under: str = "") -> Iterator[str]:
        """Every entry but real folders, as a path from the top."""
        try:
            with self._opened(under.split("/") if under else []) as parent:
                entries = [(it.name, it.is_dir(follow_symlinks=False)) for it in os.scandir(parent)]
        except OSError, Refused:
            return
        for name, is_folder in entries:
            path = f"{under}/{name}" if under else name
            if not is_ignored(path):
                yield from self.names(path) if is_folder else [path]

    @contextmanager
    def _opened(self, folders: list[str], *, create: bool = False) -> Iterator[int]:
        if create:
            self.path.mkdir(parents=True, exist_ok=True)
        fd = os.open(self.path, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for folder in folders:
                if not _status(folder, fd) and create:
                    os.mkdir(folder, dir_fd=fd)
                outer, fd = fd, _open(folder, os.O_DIRECTORY, fd)
                os.close(outer)
            yield fd
        finally:
            os.close(fd)

    def read(self, key: str, *, only_finished: bool = False) -> File | None:
        """With `only_finished`, raises Unfinished for a file that someone is still writing."""
        *folders, name = key.split("/")
        with suppress(FileNotFoundError, NotADirectoryError), self._opened(folders) as parent:
            status = _status(name, parent)
            if not status or stat.S_ISDIR(status.st_mode):
                return None
            if not stat.S_ISREG(status.st_mode):
                raise Refused("It is not a plain file.")
            with open(_open(name, os.O_RDONLY, parent), "rb") as file:
                data = file.read(min(status.st_size, BODY_LIMIT) + 1)
                if only_finished:
                    self._require_finished(file.fileno(), status)
                return File(data, status)
        return None

    def _require_finished(self, fd: int, before_reading: os.stat_result) -> None:
        age = time.time() - before_reading.st_mtime
        if 0 <= age < _SETTLE:
            raise Unfinished
        if self._writers.has_any(fd):
            # The watcher does not hear of a close, so we poll, less often as the file stays quiet.
            raise Unfinished(min(max(age / 4, _SETTLE), _LONGEST_PAUSE))
        if _stamp(os.fstat(fd)) != _stamp(before_reading):
            raise Unfinished

    def set_aside(self, key: str, hidden_folder: str) -> None:
        """Moves the file to the same path under `hidden_folder`."""
        *folders, name = key.split("/")
        with (
            self._opened(folders) as source,
            self._opened([hidden_folder, *folders], create=True) as target,
        ):
            os.rename(name, name, src_dir_fd=source, dst_dir_fd=target)

    def replace(self, key: str, old: File | None, value: str | None) -> int | None:
        """Writes the file in one step and returns its modification time, or removes it.

        Raises Unfinished if someone has saved it since `old` was read.
        """
        *folders, name = key.split("/")
        modified = None
        with self._opened(folders, create=True) as parent:
            if value is not None:
                with suppress(FileNotFoundError):
                    os.unlink(_DRAFT, dir_fd=parent)
                with open(
                    _open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, parent), "wb"
                ) as file:
                    if old:
                        os.fchmod(file.fileno(), old.status.st_mode & 0o666)
                    file.write(value.encode())
                    file.flush()
                    # Otherwise a power cut could leave it empty, which would look like a save.
                    os.fsync(file.fileno())
                    modified = os.fstat(file.fileno()).st_mtime_ns
            status = _status(name, parent)
            if status and stat.S_ISDIR(status.st_mode):
                os.rmdir(name, dir_fd=parent)  # left by deleted keys; fails unless it is empty
                status = None
            if (status and _stamp(status)) != (old and _stamp(old.status)):
                raise Unfinished
            if value is not None:
                os.rename(_DRAFT, name, src_dir_fd=parent, dst_dir_fd=parent)
            elif status:
                os.unlink(name, dir_fd=parent)
        return modified
