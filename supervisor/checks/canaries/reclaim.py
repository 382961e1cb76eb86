"""The reclaim canary: a seat whose session died can be booted again, even if nobody saw it die."""

import os
import time
from datetime import timedelta

from wakebus.supervisor.checks.canaries.attempt import Attempt
from wakebus.supervisor.checks.canaries.running import Canary
from wakebus.supervisor.checks.canaries.stages import Miss, Stage, errors_miss
from wakebus.supervisor.results import reclaiming
from wakebus.supervisor.schedule import poll

RECLAIM = Stage("reclaim", reclaiming("{host}"), "Dead sessions keep their leases on {host}")


def _attempt(attempt: Attempt) -> timedelta:
    attempt.open_seat()
    began = time.monotonic()
    request = attempt.ask("die")
    attempt.expect_boot(request)
    what = "a killed session's lease was not freed"
    attempt.expect(request, RECLAIM, what, lambda seen: seen.session_ended)
    _leave_a_dead_session(attempt)
    attempt.ask_for_nonce()
    return timedelta(seconds=time.monotonic() - began)


def _leave_a_dead_session(attempt: Attempt) -> None:
    """Like one that died while the listener was away, it is known only from the database."""
    with errors_miss(RECLAIM):
        # No process has this birth.
        arguments = None, attempt.seat, attempt.host, os.getpid(), "never:0", False
        session = attempt.database.value("connect_seat", *arguments)
    seconds = attempt.grace.total_seconds()
    if not poll(lambda: attempt.database.value("canary_session_is_over", session), seconds):
        raise Miss(RECLAIM, "the lease of a session that died unwatched was not freed")


CANARY = Canary("reclaim", _attempt, lambda settings: settings.reclaim)
