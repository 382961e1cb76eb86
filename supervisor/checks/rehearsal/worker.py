"""The process that runs the steps: worker FOLDER [START_OF_A_NAME]...

It prints a line of JSON for each step, and leaves cleaning up to the process that started it.
"""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec

from wakebus.base.redaction import redact
from wakebus.supervisor.checks.rehearsal import steps
from wakebus.supervisor.checks.rehearsal.running import MOST_FAILURES, START, Planned, Tried
from wakebus.supervisor.checks.rehearsal.trial import SHARED, Bus, Step, waiting
from wakebus.supervisor.checks.rehearsal.trial.starting import start_buses

# Most of a step's time is spent waiting for other processes.
SIDE_BY_SIDE = 16
# Each wait has a limit of its own. This is for a call that blocks.
LONGEST_STEP = 3 * waiting.PATIENCE


def _describe(error: BaseException) -> str:
    """What went wrong, and the lines of the step that found it."""
    is_expectation = isinstance(error, waiting.Unexpected)
    lines = [str(error) if is_expectation else f"{type(error).__name__}: {error}"]
    for frame in traceback.extract_tb(error.__traceback__):
        if (path := Path(frame.filename)).parent == Path(steps.__file__).parent:
            lines.append(f"at {path.name}:{frame.lineno}: {frame.line}")
    return redact("\n".join(lines))


class Worker:
    def __init__(self, folder: Path, chosen: list[Step]) -> None:
        self._folder, self._chosen = folder, chosen
        self._buses: dict[str, Bus] = {}
        self._failures = 0
        self._printing = threading.Lock()
        # Kept from the processes that steps start, which could write to it or hold it open.
        self._output = os.fdopen(os.dup(sys.stdout.fileno()), "w")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def run(self) -> None:
        self._print(Planned([START, *(step.name for step in self._chosen)]))
        if not self._try(START, self._start):
            return
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            for setup in dict.fromkeys(step.setup for step in self._chosen):
                if setup is not SHARED:
                    pool.submit(self._in_turn, [it for it in self._chosen if it.setup is setup])
            for step in self._chosen:
                if step.setup is SHARED and not step.is_last:
                    pool.submit(self._in_turn, [step])
        if not self._failures:
            self._in_turn([step for step in self._chosen if step.is_last])

    def _start(self) -> None:
        self._buses = start_buses(self._folder, self._chosen)

    def _in_turn(self, some: list[Step]) -> None:
        """A failed step may have left its bus in any state, so none follows it."""
        for step in some:
            run = partial(step.run, self._buses[step.setup.name])
            if self._failures >= MOST_FAILURES or not self._try(step.name, run):
                return

    def _try(self, name: str, run: Callable[[], object]) -> bool:
        began, failure = time.monotonic(), None
        try:
            waiting.Background(run).result(LONGEST_STEP)
        except Exception as error:
            self._failures += 1
            failure = _describe(error)
        self._print(Tried(name, round(time.monotonic() - began, 2), failure))
        return failure is None

    def _print(self, message: Planned | Tried) -> None:
        with self._printing:
            print(msgspec.json.encode(message).decode(), file=self._output, flush=True)


if __name__ == "__main__":
    folder, *starts = sys.argv[1:]
    chosen = [step for step in steps.ALL if step.name.startswith(tuple(starts) or "")]
    # Only a second try, which has few steps, can raise an alarm. So it alone waits very long.
    waiting.start_clock(most_slowdown=3.5 if len(chosen) <= MOST_FAILURES else 1.25)
    Worker(Path(folder), chosen).run()
    os._exit(0)  # A failed step may have left threads that never end.
