"""Running a command's work in a detached process, so that no signal can leave it half done.

The worker's input is a pipe from the command. Its closing tells the worker that the command was
interrupted or killed, and the worker then chooses between finishing and undoing its work.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from wakebus.base.processes import is_readable

_INTERRUPTIONS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_worker(argv: list[str], say: Callable[[str], object]) -> int:
    """Passes on what the worker prints, and returns its exit status."""
    reader, writer = os.pipe()
    with os.fdopen(writer, "wb", buffering=0) as still_here:
        for number in _INTERRUPTIONS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as it is under nohup
                signal.signal(number, lambda *_: still_here.close())
        with subprocess.Popen(
            argv,
            stdin=reader,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as worker:
            os.close(reader)
            assert worker.stdout and worker.stderr
            for line in worker.stdout:
                say(line.rstrip("\n"))
            sys.stderr.write(worker.stderr.read())  # a few lines, which the pipe has held
    return abs(worker.returncode)


def watch_for_interruption() -> Callable[[], bool]:
    """For the worker. A signal to the worker itself counts as an interruption too."""
    received: list[int] = []
    for number in _INTERRUPTIONS:
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received) or is_readable(0, 0)


def tell_command(line: str) -> None:
    """For the worker, which must go on when nobody is reading."""
    with suppress(BrokenPipeError):
        os.write(1, os.fsencode(f"{line}\n"))
