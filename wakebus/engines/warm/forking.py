"""The warm process's loop, and how one of its forks becomes a session's runner."""

import gc
import os
import socket
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from wakebus.base.processes import is_readable
from wakebus.base.redaction import secret_forms
from wakebus.engines import runner
from wakebus.engines.warm import mcp_host
from wakebus.engines.warm.output import logged_to
from wakebus.engines.warm.protocol import (
    FORK,
    FORK_WHILE_IDLE,
    READY,
    STARTED,
    Assignment,
    mcp_socket,
    receive,
    send,
)
from wakebus.engines.wiring import options

# By then the engine that took the last fork is past its start, and the CPU is free.
_WAIT_BEFORE_WARMING_UP = 0.3


def serve_listener(sockets: Path, engine_names: list[str]) -> NoReturn:
    listener = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    runner.preload(engine_names)
    _warm_up()
    gc.freeze()  # A fork's collector would otherwise write to, and so copy, every page.
    gc.enable()
    with suppress(ConnectionError):
        send(listener, READY)
        while True:
            request, [fd] = receive(listener)
            with socket.socket(fileno=fd) as channel:
                if request not in (FORK, FORK_WHILE_IDLE):
                    _reap(request, channel)
                elif os.fork() == 0:
                    listener.close()
                    pause = _WAIT_BEFORE_WARMING_UP if request == FORK else 0
                    _live_as_fork(channel, sockets, pause)
    os._exit(0)


def _warm_up() -> None:
    """Uses what is compiled or imported at its first use, which would otherwise be in a wake."""
    mcp_host.warm_up()
    secret_forms({"MADE_UP_KEY": "postgresql://made:up-password@/"})
    options().parse_known_args(["--made-up", "option"])
    "localhost".encode("idna")


def _reap(pid: int, channel: socket.socket) -> None:
    """Only when asked, so that the pid is not reused while the listener may still signal it."""
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(ConnectionError):  # The listener may not need the answer.
        send(channel, status)


def _live_as_fork(listener: socket.socket, sockets: Path, pause: float) -> NoReturn:
    status = 1
    try:
        os.setsid()
        with suppress(ConnectionError):  # The listener has ended, or no longer wants this one.
            send(listener, os.getpid())
            if not is_readable(listener.fileno(), pause):
                _warm_up()  # A fork copies each page that it first writes to, so it does that now.
            assignment = _take_session(listener)
            with logged_to(Path(assignment.log)):
                send(listener, STARTED)
                status = _run_session(sockets, listener)
            send(listener, status)  # The warm process, which would learn it, may be gone by now.
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _take_session(listener: socket.socket) -> Assignment:
    """Waits for a session, and takes on its folder, input and environment."""
    message, [folder, stdin] = receive(listener)
    assignment = Assignment(*message)
    os.fchdir(folder)
    os.dup2(stdin, 0)
    os.close(folder)
    os.close(stdin)
    os.environ.clear()
    os.environ.update(assignment.environment)
    time.tzset()
    return assignment


def _run_session(sockets: Path, listener: socket.socket) -> int:
    try:
        with mcp_host.hosting(mcp_socket(sockets, os.getpid())):
            return runner.main(listener.fileno())
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except Exception:
        traceback.print_exc()
        return 1
