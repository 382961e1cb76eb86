"""A forked runner's log. A thread copies it, since starting a relay process would slow the wake."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakebus.base.processes import is_readable
from wakebus.home.log_relay import SecretFilter, copy
from wakebus.home.logs import hidden_texts

# A process that the engine left behind may hold the pipe open.
_LONGEST_WAIT_FOR_END = 0.5
# Threads take turns, so any work that another did sooner would delay the engine.
_TIME_TO_START_ENGINE = 0.02


@contextmanager
def logged_to(path: Path) -> Iterator[None]:
    """Sends this process's output and errors to the log. Afterwards they go nowhere."""
    reader, writer = os.pipe()
    _replace_output(writer)
    copying = threading.Thread(target=_copy, args=(reader, path, dict(os.environ)), daemon=True)
    copying.start()
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        _replace_output(os.open(os.devnull, os.O_WRONLY))
        copying.join(_LONGEST_WAIT_FOR_END)


def _copy(reader: int, path: Path, environment: dict[str, str]) -> None:
    is_readable(reader, _TIME_TO_START_ENGINE)
    copy(reader, str(path), SecretFilter(*hidden_texts(environment)))


def _replace_output(fd: int) -> None:
    os.dup2(fd, 1)
    os.dup2(fd, 2)
    os.close(fd)
