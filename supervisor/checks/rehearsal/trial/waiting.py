"""A step's expectations, and waiting for them with a patience that grows with the load."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from wakebus.base.errors import Refused

# Seconds on a quiet machine. It is well under the listener's heartbeat, which would make up for a
# doorbell that never rang.
PATIENCE = 20
_TICK = 0.25

_ticked = 0.0


class Unexpected(Exception):
    """A step saw something that the manual rules out."""


def start_clock(most_slowdown: float) -> None:
    """Waits count its ticks, so time in which this process could not run counts for little."""

    def tick() -> None:
        global _ticked
        while True:
            time.sleep(_TICK)
            load = os.getloadavg()[0] / (os.cpu_count() or 1)
            _ticked += _TICK / min(max(load / 2, 1), most_slowdown)

    threading.Thread(target=tick, daemon=True).start()


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 600 else f"{text[:600]}..."


def same(seen: object, expected: object) -> None:
    if seen != expected:
        raise Unexpected(f"It expected {_shown(expected)}, and saw {_shown(seen)}.")


def within(seen: float, least: float, most: float = float("inf")) -> None:
    if not least <= seen <= most:
        raise Unexpected(f"It expected between {least} and {most}, and saw {seen}.")


def has(seen: Any, *parts: object) -> None:
    for part in parts:
        if seen is None or part not in seen:
            raise Unexpected(f"It expected {_shown(part)} in {_shown(seen)}.")


def lacks(seen: Any, *parts: object) -> None:
    for part in parts:
        if part in seen:
            raise Unexpected(f"It expected no {_shown(part)} in {_shown(seen)}.")


@contextmanager
def raises[E: Exception](kind: type[E], *parts: str) -> Iterator[list[E]]:
    """Gives a list that holds the error afterwards."""
    raised: list[E] = []
    try:
        yield raised
    except kind as error:
        raised.append(error)
        has(str(error), *parts)
    else:
        raise Unexpected(f"It expected {kind.__name__}, and the call went through.")


def refused(call: Callable[..., object], *arguments: object, **options: object) -> None:
    with raises(Refused):
        call(*arguments, **options)


def _look_until[T](look: Callable[[], T], is_enough: Callable[[T], object]) -> T:
    deadline, pause = _ticked + PATIENCE, 0.01
    while True:
        is_last = _ticked >= deadline
        if is_enough(seen := look()) or is_last:
            return seen
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)


def eventually[T](look: Callable[[], T | None], what: str) -> T:
    """The first true value of `look`."""
    if not (seen := _look_until(look, bool)):
        raise Unexpected(f"It waited in vain for {what}.")
    return seen


def becomes(look: Callable[[], object], expected: object) -> None:
    same(_look_until(look, lambda seen: seen == expected), expected)


def wait_for(is_done_within: Callable[[float], object], what: str, most: float = PATIENCE) -> None:
    """For what can be waited for without polling."""
    deadline = _ticked + most
    while not is_done_within(_TICK):
        if _ticked >= deadline:
            raise Unexpected(f"It waited in vain for {what}.")


class Background[T]:
    """A call that blocks, in a thread that is abandoned if it never ends."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._done = threading.Event()
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=(call,), daemon=True).start()

    def _run(self, call: Callable[[], T]) -> None:
        try:
            self._value = call()
        except Exception as error:
            self._error = error
        self._done.set()

    def result(self, most: float = PATIENCE) -> T:
        wait_for(self._done.wait, "a call to return", most)
        if self._error:
            raise self._error
        return self._value
