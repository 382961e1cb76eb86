"""Checks, their clocks, and waiting."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from wakebus.supervisor.results import Result
from wakebus.supervisor.state import Checked, State

# A timer that fires every 15 minutes is sometimes a moment early for a 15-minute check.
EARLY_FRACTION = 0.02


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], Result]
    every: timedelta
    # A run that takes longer than this is unknown.
    limit: timedelta = timedelta(seconds=30)
    # The clock while the check is not ok, so that a repair is soon noticed.
    again_after: timedelta = timedelta(minutes=1)
    # The checks that can explain a failure of this one. They run before it is recorded.
    diagnosed_by: tuple[str, ...] = ()
    # For a check that delivers alerts: whether there is any to deliver.
    has_news: Callable[[State], bool] | None = None
    costs_money: bool = False


def is_due(check: Check, last: Checked | None, now: datetime) -> bool:
    if last is None or last.is_outdated:
        return True
    if last.at > now:  # A clock that was set back must not pause the checks.
        return True
    period = check.every if last.status == "ok" else min(check.every, check.again_after)
    return now - last.at >= period * (1 - EARLY_FRACTION)


def poll[T](look: Callable[[], T], seconds: float) -> T:
    """The first true value, or the false one that a last look after the deadline gives."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while True:
        is_last = time.monotonic() >= deadline
        if (value := look()) or is_last:
            return value
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)
