"""Finds out whether any process still has a file open for writing."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

_LISTING_LIFETIME = 1.0
_LSOF_TIMEOUT = 30


def _has_writer_by_lease(fd: int) -> bool | None:
    """Linux refuses a read lease on a file that has a writer. None if there are no leases here.

    There are none on macOS, on most network file systems, or for another user's file.
    """
    if sys.platform != "linux":
        return None
    try:
        # A writer that arrives during the lease causes a signal, and the default one would kill us.
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def _inodes_being_written(folder: Path) -> set[int]:
    """Empty where lsof is not installed. It comes with macOS, in /usr/sbin."""
    try:
        listing = subprocess.run(
            ["lsof", "-w", "-n", "-P", "-F", "fai", "+D", str(folder)],
            env={"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_LSOF_TIMEOUT,
        ).stdout
    except FileNotFoundError, subprocess.TimeoutExpired:
        return set()
    # Each open file is a line f..., then a... with its access mode, then i... with its inode.
    inodes, is_writable = set(), False
    for line in listing.splitlines():
        if line.startswith(("f", "a")):
            is_writable = line in ("aw", "au")
        elif line.startswith("i") and is_writable:
            inodes.add(int(line[1:]))
    return inodes


class Writers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listed: set[int] = set()
        self._listing_began = 0.0  # by the clock that stamps the files
        self._listing_expires = 0.0

    def has_any(self, fd: int) -> bool:
        """`fd` is a file of the folder, opened for reading."""
        if (found := _has_writer_by_lease(fd)) is not None:
            return found
        # lsof is slow, so one run serves for all the files that had last changed before it.
        status = os.fstat(fd)
        if status.st_ctime >= self._listing_began or time.monotonic() > self._listing_expires:
            self._listing_began = time.time()
            self._listed = _inodes_being_written(self._folder)
            self._listing_expires = time.monotonic() + _LISTING_LIFETIME
        return status.st_ino in self._listed
