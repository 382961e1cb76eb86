"""The handler behind `cw work`: it runs a command for each job."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Self

from wakebus.base.durations import spell_duration
from wakebus.base.errors import BadUsage, Refused
from wakebus.base.processes import Process
from wakebus.base.python_command import python_module
from wakebus.client.jobs import guard
from wakebus.client.jobs.guard import GRACE, end_command
from wakebus.client.jobs.records import Job
from wakebus.client.jobs.worker import CannotWork

_KEPT_BYTES = 2000


class JobCommand:
    def __init__(self, argv: Sequence[str], timeout: float) -> None:
        if not shutil.which(argv[0]):
            raise BadUsage(f"Cannot run {argv[0]}: it is not on the PATH, or is not executable.")
        self._argv, self._timeout = argv, timeout
        self._running: Process | None = None
        self._is_lost = False

    def __enter__(self) -> Self:
        self._guard = subprocess.Popen(
            python_module(guard.__name__),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        return self

    def __exit__(self, *exception: object) -> None:
        self._guard.communicate()

    def __call__(self, job: Job) -> None:
        self._is_lost = False
        child = self._start(job)
        process = Process.of(child.pid)
        error_tail = bytearray()
        relay = threading.Thread(target=_relay, args=(child.stderr, error_tail), daemon=True)
        try:
            self._tell_guard(process)
            relay.start()
            is_late = not self._is_lost and not _exits(process, self._timeout)
        finally:
            end_command(process)  # nothing of one attempt may run beside the next
            self._tell_guard(None)
            status = child.wait()
        relay.join(GRACE)  # a daemon that it started may hold the pipe for ever

        if self._is_lost:
            reason = "was ended, because the job was taken from this worker"
        elif is_late:
            reason = f"was ended after {spell_duration(self._timeout)}"
        elif status < 0:
            reason = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        elif status > 0:
            reason = f"exited with status {status}"
        else:
            return
        raise Refused(f"The command {reason}.\n{error_tail.decode(errors='replace')}".strip())

    def abandon(self) -> None:
        """Ends the command, whose job is now another worker's. Called from another thread."""
        self._is_lost = True
        if process := self._running:
            end_command(process)

    def _start(self, job: Job) -> subprocess.Popen[bytes]:
        about = {"CW_QUEUE": job.queue, "CW_JOB_ID": job.id, "CW_JOB_ATTEMPT": job.attempt}
        try:
            # A file, because with a pipe a killed worker would leave the command half a body.
            with tempfile.TemporaryFile() as body:
                body.write(job.body.encode())
                body.seek(0)
                return subprocess.Popen(
                    self._argv,
                    stdin=body,
                    stderr=subprocess.PIPE,
                    bufsize=0,
                    env=os.environ | {name: str(value) for name, value in about.items()},
                    start_new_session=True,  # Ctrl-C is for the worker, which lets it finish
                )
        except OSError as error:
            raise CannotWork(f"Cannot run {self._argv[0]}: {error.strerror}.") from None

    def _tell_guard(self, process: Process | None) -> None:
        self._running = process
        assert self._guard.stdin
        with suppress(BrokenPipeError):  # losing the guard is no reason to fail a job
            self._guard.stdin.write(f"{' '.join(map(str, process or ()))}\n".encode())


def _exits(process: Process, timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        if process.wait(min(left, 1)):  # short, so that signal handlers get to run
            return True
    return False


def _relay(errors: IO[bytes], error_tail: bytearray) -> None:
    with errors:
        while chunk := errors.read(65536):
            error_tail[:] = (error_tail + chunk)[-_KEPT_BYTES:]
            with suppress(OSError):  # or a closed terminal would block the command
                sys.stderr.buffer.write(chunk)
                sys.stderr.buffer.flush()
