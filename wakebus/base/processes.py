"""Identifying a process, waiting for its exit, and ending it with all that it started."""

import ctypes
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import psutil

SESSION_MARK = "CW_SESSION"
_SYS_PIDFD_OPEN = 434


@cache
def _boot_id() -> str:
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return ""


def system_run_id() -> str:
    """Changes at a reboot, and when the container that this runs in is restarted."""
    try:
        return Process.of(1).birth
    except psutil.Error:
        return _boot_id()


def _born_at(process: psutil.Process) -> float:
    # The public create_time() shifts whenever the clock is set, on Linux and on macOS. This is the
    # kernel's own value, by which psutil itself tells processes apart.
    return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]


class Process(NamedTuple):
    """A pid is reused, so a process is its pid and its birth together."""

    pid: int
    birth: str

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, f"{_boot_id()}:{_born_at(psutil.Process(pid)):.2f}")

    @classmethod
    def of_child(cls, pid: int) -> Self:
        """For a child that may have exited already, about which macOS then tells nothing."""
        try:
            return cls.of(pid)
        except psutil.NoSuchProcess:
            return cls(pid, f"{_boot_id()}:0.00")

    @property
    def born_at(self) -> float:
        return float(self.birth.partition(":")[2])

    @property
    def is_of_this_boot(self) -> bool:
        return self.birth.partition(":")[0] == _boot_id()

    def is_alive(self) -> bool:
        try:
            status = psutil.Process(self.pid).status()
            return status != psutil.STATUS_ZOMBIE and Process.of(self.pid) == self
        except psutil.Error:
            return False

    def exit_fd(self) -> int | None:
        """A descriptor that becomes readable when the process exits, or None if it has."""
        try:
            fd = _open_exit_fd(self.pid)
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


def exit_fd(child_pid: int) -> int:
    """A descriptor that is readable once our child has exited, even if it has by now."""
    try:
        return _open_exit_fd(child_pid)
    except ProcessLookupError:  # macOS cannot watch a zombie
        reader, writer = os.pipe()
        os.close(writer)
        return reader


def kill_group(leader_pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        os.killpg(leader_pid, signal.SIGKILL)


@cache
def _system_call() -> Callable[..., int]:
    return ctypes.CDLL(None, use_errno=True).syscall


def _open_exit_fd(pid: int) -> int:
    if sys.platform == "linux":
        # conda's and uv's Pythons are built without os.pidfd_open.
        fd = _system_call()(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0)))
        if fd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return fd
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


def marked_processes(born_since: float = 0) -> Iterator[tuple[psutil.Process, dict[str, str]]]:
    """Those that a session started, each with its environment. A daemon keeps that too."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if _born_at(process) > born_since - 0.005:
                environment = process.environ()
                if SESSION_MARK in environment:
                    yield process, environment


def _tree(root: Process) -> set[psutil.Process]:
    if root.is_alive():
        with suppress(psutil.Error):
            process = psutil.Process(root.pid)
            return {process, *process.children(recursive=True)}
    return set()


def _with_mark(mark: str, born_since: float) -> set[psutil.Process]:
    marked = marked_processes(born_since)
    return {process for process, environment in marked if environment[SESSION_MARK] == mark}


def end_family(leader: Process, mark: str | None = None, grace: float = 3) -> None:
    """Asks the process and all that it started to end, then kills what is left."""
    if mark and leader.is_of_this_boot:
        _end(lambda: _tree(leader) | _with_mark(mark, leader.born_at), grace)
    else:
        _end(lambda: _tree(leader), grace)


def end_marked(mark: str, grace: float = 3) -> None:
    """Ends the processes with that mark, and their children, which may have dropped it."""

    def find() -> set[psutil.Process]:
        found = _with_mark(mark, 0)
        for process in list(found):
            with suppress(psutil.Error):
                found.update(process.children(recursive=True))
        return found

    _end(find, grace)


def _end(find: Callable[[], set[psutil.Process]], grace: float) -> None:
    myself = {psutil.Process()}
    asked = []
    for member in find() - myself:
        with suppress(psutil.Error):
            asked.append(Process.of(member.pid))
            member.terminate()
            member.resume()  # a frozen process cannot act on the request
    deadline = time.monotonic() + grace
    left = [process for process in asked if not process.wait(deadline - time.monotonic())]
    # Looked for again, since they may have started more in the meantime.
    for member in find().union(*map(_tree, left)) - myself:
        with suppress(psutil.Error):
            member.kill()
    for process in left:
        process.wait(grace)
