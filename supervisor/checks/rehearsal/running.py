"""Running a rehearsal, and what came of it."""

import subprocess
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import msgspec
from msgspec import Struct

from wakebus.base.errors import BadUsage
from wakebus.base.processes import is_readable
from wakebus.base.python_command import python_module
from wakebus.supervisor.checks.rehearsal.workspace import environment_in, workspace

# The step that every other one needs.
START = "start: a new bus comes up"
# After so many failures no more steps are begun, so that a badly broken build ends soon.
MOST_FAILURES = 3

_WORKER = f"{__package__}.worker"


class Planned(Struct, tag=True):
    steps: list[str]


class Tried(Struct, tag=True):
    step: str
    seconds: float = 0
    failure: str | None = None  # what it saw, and where


class Outcome(Struct):
    passed: list[str] = []
    failed: list[Tried] = []  # the most basic first
    not_run: list[str] = []
    passed_on_second_try: list[Tried] = []  # with their first try's failure


class Stopped(Exception):
    """The rehearsal was told to stop."""


Progress = Callable[[int, int, Tried], object]  # steps passed, steps in all, and the latest try


def rehearse(
    only: Sequence[str] = (),
    on_progress: Progress = lambda *_: None,
    stopping: threading.Event | None = None,
) -> Outcome:
    """Runs the steps whose names start with one of `only`, or else all.

    A step counts as failed once it has failed twice, the second time on a new bus with little
    else going on. So a machine that stalls or sleeps for a moment raises no alarm.
    """
    planned: list[str] = []
    passed: set[str] = set()
    first_failures: dict[str, Tried] = {}
    failed: dict[str, Tried] = {}
    wanted = list(only)
    while True:
        with closing(_run_worker(wanted, stopping or threading.Event())) as messages:
            for message in messages:
                if isinstance(message, Planned):
                    planned = planned or message.steps
                    continue
                if message.failure is None:
                    passed.add(message.step)
                elif first_failures.setdefault(message.step, message) is not message:
                    failed[message.step] = message
                on_progress(len(passed), len(planned), message)
        left = [name for name in planned if name not in passed]
        if failed or not (left or START in first_failures.keys() - passed):
            break
        wanted = [name for name in left if name in first_failures][:MOST_FAILURES] or left or wanted
    if only and planned == [START] and not any(map(START.startswith, only)):
        raise BadUsage(f"No step's name starts with {only[0]!r}. See: cw rehearse --list")
    order = list(dict.fromkeys([START, *planned]))
    return Outcome(
        [name for name in order if name in passed and name not in failed],
        [failed[name] for name in order if name in failed],
        [name for name in left if name not in failed],
        [first_failures[name] for name in order if name in first_failures.keys() & passed],
    )


def _run_worker(wanted: list[str], stopping: threading.Event) -> Generator[Planned | Tried]:
    with workspace() as folder, (folder / "worker.log").open("w+") as log:
        worker = subprocess.Popen(
            python_module(_WORKER, str(folder), *wanted),
            bufsize=0,  # or a line could wait in the buffer while the pipe is empty
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,
            env=environment_in(folder),
            start_new_session=True,  # Ctrl-C is for this process, which cleans up
        )
        assert worker.stdout
        began = time.monotonic()
        try:
            while True:
                if stopping.is_set():
                    raise Stopped
                if is_readable(worker.stdout.fileno(), 0.1):
                    if not (line := worker.stdout.readline()):
                        break
                    yield msgspec.json.decode(line, type=Planned | Tried)
            if status := worker.wait():
                log.seek(0)
                failure = f"The rehearsal ended with status {status}.\n{log.read()[-1000:]}"
                yield Tried(START, time.monotonic() - began, failure.strip())
        finally:
            with worker:
                worker.kill()
