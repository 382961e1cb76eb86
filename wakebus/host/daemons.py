"""The listener and the supervisor as background processes: finding, starting and ending them."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
lazy from filelock import BaseFileLock

from wakebus.base.errors import BadUsage, Refused, TimedOut, Unreachable, WakebusError
from wakebus.base.processes import Process, is_readable
from wakebus.base.python_command import python_module
from wakebus.home.location import Location, applied_copy
from wakebus.home.logs import start_relay
from wakebus.home.paths import Home, write_private
from wakebus.host import services

_ERRORS = {kind.exit_status: kind for kind in (Refused, BadUsage, TimedOut, Unreachable)}


def outcome_of(step: Callable[[], object]) -> dict[str, Any]:
    """A step's result or expected failure, in a form that can cross to another process."""
    try:
        return {"result": step()}
    except (WakebusError, OSError) as error:
        return {"error": str(error), "status": getattr(error, "exit_status", 1)}


def unpack(outcome: dict[str, Any]) -> Any:
    if "error" in outcome:
        raise _ERRORS[outcome["status"]](outcome["error"])
    return outcome["result"]


def remember_daemon(home: Home, name: str, pid: int) -> None:
    write_private(home.path / f"{name}.pid", json.dumps(Process.of_child(pid)))


def find_daemon(home: Home, name: str) -> Process | None:
    try:
        process = Process(*json.loads((home.path / f"{name}.pid").read_text()))
    except OSError, ValueError:
        return None
    return process if process.is_alive() else None


def take_listener_lock(home: Home) -> BaseFileLock:
    """The caller must keep the result, since dropping it releases the lock."""
    lock = home.lock("listener")
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        raise Refused(f"A listener is already running for {home.path}. See: cw status") from None
    remember_daemon(home, "listener", os.getpid())
    return lock


def daemon_environment(location: Location) -> dict[str, str]:
    """What a daemon gets that is started from this process."""
    environment = os.environ | {"CW_CONFIG": str(location.config_path)}
    if "CW_HOME" in environment:
        environment["CW_HOME"] = str(location.home.path.parent)
    return environment


def is_run_by_hand(listener: Process) -> bool:
    """Whether it is a `cw listen` of the user's own, and not one that `cw up` started."""
    with suppress(psutil.Error):
        arguments = psutil.Process(listener.pid).cmdline()
        return not any(argument.startswith("--ready-fd") for argument in arguments)
    return False


def _start(location: Location, name: str, *arguments: str, keep: tuple[int, ...] = ()) -> int:
    child = subprocess.Popen(
        python_module("wakebus", *arguments),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=location.config_path.parent,
        env=daemon_environment(location),
        pass_fds=keep,
        start_new_session=True,
    )
    start_relay(child.stdout, location.home.logs / f"{name}.log")
    return child.pid


def _start_listener_service(location: Location) -> None:
    """The service reads the applied copy. If it refuses the new text, the old one is put back."""
    copy = applied_copy(location.config_path)
    before = copy.read_bytes() if copy.exists() else None
    write_private(copy, location.config_path.read_bytes())
    try:
        services.start(location.home, "listener")
    except WakebusError:
        if before:
            write_private(copy, before)
        raise


def start_listener(location: Location) -> list[str]:
    """Returns once mail would wake a seat, with what the file changed."""
    if services.Installation.of(location.home):
        _start_listener_service(location)
        return []
    reader, writer = os.pipe()
    _start(location, "listener", "listen", f"--ready-fd={writer}", keep=(writer,))
    os.close(writer)
    with os.fdopen(reader) as pipe:
        if not (outcome := pipe.read()):
            log = location.home.logs / "listener.log"
            raise Refused(f"The listener ended as it started. Its log is {log}.")
    return list(unpack(json.loads(outcome)))


def start_monitor(location: Location) -> None:
    if not services.start(location.home, "monitor"):
        remember_daemon(location.home, "monitor", _start(location, "monitor", "monitor"))


def ask_listener(home: Home, command: str, timeout: float = 30) -> Any:
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.settimeout(timeout)
            listener.connect(str(home.admin_socket))
            listener.sendall(command.encode())
            with listener.makefile() as answer:
                return unpack(json.load(answer))
    except WakebusError:
        raise
    except OSError, ValueError:
        raise Unreachable("The listener does not answer. Run: cw up --restart") from None


def stop_daemon(home: Home, name: str, grace: float = 15) -> bool:
    """Signals only the daemon, since a listener's sessions are its children and must go on."""
    process = find_daemon(home, name)
    services.stop(home, name)
    if process and process.is_alive():
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGTERM)
            os.kill(process.pid, signal.SIGCONT)
            if not process.wait(grace):
                os.kill(process.pid, signal.SIGKILL)
                process.wait(grace)
    return process is not None


def kill_daemon(home: Home, name: str) -> None:
    """For a helper of the listener's, which has no service and nothing to save."""
    # Watched first: it looks dead before its last thread has ended and freed its port.
    if (process := find_daemon(home, name)) and (exited := process.exit_fd()) is not None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
        is_readable(exited, 5)
        os.close(exited)
