"""The files of the board's mirror. Each step of a path is opened without following links."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from wakebus.base.errors import Refused
from wakebus.base.text import BODY_LIMIT

_DRAFT = ".wakebus-draft"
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


class File(NamedTuple):
    data: bytes  # one byte past the limit at most
    status: os.stat_result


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

    def names(self, under: str = "") -> Iterator[str]:
        """Every entry but real folders, as a path from the top."""
        try:
            with self._opened(under.split("/") if under else []) as parent:
                entries = [(it.name, it.is_dir(follow_symlinks=False)) for it in os.scandir(parent)]
        except (OSError, Refused):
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

    def read(self, key: str) -> File | None:
        *folders, name = key.split("/")
        with suppress(FileNotFoundError, NotADirectoryError), self._opened(folders) as parent:
            status = _status(name, parent)
            if not status or stat.S_ISDIR(status.st_mode):
                return None
            if not stat.S_ISREG(status.st_mode):
                raise Refused("It is not a plain file.")
            with open(_open(name, os.O_RDONLY, parent), "rb") as file:
                return File(file.read(min(status.st_size, BODY_LIMIT) + 1), status)
        return None

    def replace(self, key: str, old: File | None, value: str | None) -> bool:
        """Writes the file in one step, or removes it. False if someone has saved it meanwhile."""
        *folders, name = key.split("/")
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
                    # Left empty by a power cut, the file would pass for an edit.
                    os.fsync(file.fileno())
            status = _status(name, parent)
            if status and stat.S_ISDIR(status.st_mode):
                os.rmdir(name, dir_fd=parent)  # left by deleted keys; fails unless it is empty
                status = None
            if (status and _stamp(status)) != (old and _stamp(old.status)):
                return False
            if value is not None:
                os.rename(_DRAFT, name, src_dir_fd=parent, dst_dir_fd=parent)
            elif status:
                os.unlink(name, dir_fd=parent)
        return True
