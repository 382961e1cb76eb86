"""Knowing a process for certain, hearing of its exit, and ending it with all that it started."""

import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import psutil

SESSION_MARK = "CW_SESSION"


@cache
def _boot_id() -> str:
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return ""


def _born_at(process: psutil.Process) -> float:
    # On Linux psutil adds the boot time, which moves whenever the clock is set.
    return process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0)


class Process(NamedTuple):
    """A pid is reused, so a process is its pid and its birth together."""

    pid: int
    birth: str

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, f"{_boot_id()}:{_born_at(psutil.Process(pid)):.2f}")

    def is_alive(self) -> bool:
        try:
            status = psutil.Process(self.pid).status()
            return status != psutil.STATUS_ZOMBIE and Process.of(self.pid) == self
        except psutil.Error:
            return False

    def exit_fd(self) -> int | None:
        """A descriptor that becomes readable when the process exits, or None if it has."""
        try:
            fd = exit_fd(self.pid)
        except ProcessLookupError:
            return None
        if self.is_alive():
            return fd
        os.close(fd)
        return None

    def wait(self, timeout: float) -> bool:
        """Whether it has exited within that time. It need not be our child."""
        if (fd := self.exit_fd()) is None:
            return True
        try:
            return is_readable(fd, timeout)
        finally:
            os.close(fd)


def exit_fd(pid: int) -> int:
    if sys.platform == "linux":
        return os.pidfd_open(pid)
    else:  # noqa: RET505  (mypy needs the branch)
        queue = select.kqueue()
        queue.control([select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
        return os.dup(queue.fileno())


def is_readable(fd: int, timeout: float) -> bool:
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    return bool(poller.poll(max(timeout, 0) * 1000))


def ancestors() -> Iterator[Process]:
    """This process, its parent and so on upwards, then the leader of its Unix session.

    An orphan has lost its parents, but not that leader.
    """
    pid = os.getpid()
    with suppress(psutil.Error):
        while pid > 0:
            yield Process.of(pid)
            pid = psutil.Process(pid).ppid()
    with suppress(psutil.Error):
        yield Process.of(os.getsid(0))


def _family(leader: Process, mark: str | None) -> set[psutil.Process]:
    family: set[psutil.Process] = set()
    if leader.is_alive():
        with suppress(psutil.Error):
            root = psutil.Process(leader.pid)
            family = {root, *root.children(recursive=True)}
    boot_id, _, born_at = leader.birth.partition(":")
    if mark and boot_id == _boot_id():
        # A daemon leaves the tree but keeps its environment. Older processes are never looked at.
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_younger = _born_at(process) > float(born_at) - 0.005
                if is_younger and process.environ().get(SESSION_MARK) == mark:
                    family.add(process)
    return {process for process in family if process.pid != os.getpid()}


def end_family(leader: Process, mark: str | None = None, grace: float = 3) -> None:
    """Asks the process and all that it started to end, then kills what is left."""
    asked = []
    for member in _family(leader, mark):
        with suppress(psutil.Error):
            asked.append(Process.of(member.pid))
            member.terminate()
            member.resume()  # a frozen process cannot act on the request
    deadline = time.monotonic() + grace
    left = [process for process in asked if not process.wait(deadline - time.monotonic())]
    # Looked for again, since they may have started more in the meantime.
    for member in _family(leader, mark).union(*(_family(process, None) for process in left)):
        with suppress(psutil.Error):
            member.kill()
    for process in left:
        process.wait(grace)
