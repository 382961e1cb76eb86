"""The warm process's loop, and how one of its forks becomes a session's runner."""

import gc
import os
import socket
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from wakebus.engines import runner
from wakebus.engines.warm import mcp_host
from wakebus.engines.warm.protocol import FORK, READY, STARTED, mcp_socket, receive, send


def serve_listener(sockets: Path, engine_names: list[str]) -> NoReturn:
    listener = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    runner.preload(engine_names)
    mcp_host.warm_up()
    gc.freeze()  # A fork's collector would otherwise write to, and so copy, every page.
    gc.enable()
    with suppress(ConnectionError):
        send(listener, READY)
        while True:
            request, [fd] = receive(listener)
            with socket.socket(fileno=fd) as channel:
                if request != FORK:
                    _reap(request, channel)
                elif os.fork() == 0:
                    listener.close()
                    _live_as_fork(channel, sockets)
    os._exit(0)


def _reap(pid: int, channel: socket.socket) -> None:
    """Only when asked, so that the pid is not reused while the listener may still signal it."""
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(ConnectionError):  # The listener may not need the answer.
        send(channel, status)


def _live_as_fork(listener: socket.socket, sockets: Path) -> NoReturn:
    status = 1
    try:
        os.setsid()
        with suppress(ConnectionError):  # The listener has ended, or no longer wants this one.
            _take_session(listener)
            status = _run_session(sockets)
            send(listener, status)  # The warm process, which would learn it, may be gone by now.
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _take_session(listener: socket.socket) -> None:
    """Waits for a session, and takes on all that a new process would have been started with."""
    send(listener, os.getpid())
    environment, [folder, stdin, output] = receive(listener)
    os.fchdir(folder)
    for fd, standard in ((stdin, 0), (output, 1), (output, 2)):
        os.dup2(fd, standard)
    for fd in (folder, stdin, output):
        os.close(fd)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    send(listener, STARTED)


def _run_session(sockets: Path) -> int:
    try:
        with mcp_host.hosting(mcp_socket(sockets, os.getpid())):
            return runner.main()
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
