"""The reclaim canary: a seat whose session was killed can be booted again."""

import time
from datetime import timedelta

from wakebus.supervisor.checks.canaries.attempt import Attempt
from wakebus.supervisor.checks.canaries.running import Canary
from wakebus.supervisor.checks.canaries.stages import Stage
from wakebus.supervisor.results import reclaiming

RECLAIM = Stage("reclaim", reclaiming("{host}"), "Dead sessions keep their leases on {host}")


def _attempt(attempt: Attempt) -> timedelta:
    attempt.open_seat()
    began = time.monotonic()
    request = attempt.ask("die")
    attempt.expect_boot(request)
    what = "a killed session's lease was not freed"
    attempt.expect(request, RECLAIM, what, lambda seen: seen.session_ended)
    attempt.ask_for_nonce()
    return timedelta(seconds=time.monotonic() - began)


CANARY = Canary("reclaim", _attempt, lambda settings: settings.reclaim)
