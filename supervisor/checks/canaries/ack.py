"""The ack canary: the listener hears of a request, and acknowledges it."""

from datetime import timedelta

from wakebus.supervisor.checks.canaries.attempt import Attempt
from wakebus.supervisor.checks.canaries.running import Canary


def _attempt(attempt: Attempt) -> timedelta:
    # Paused, so that it tests the ack alone and starts no process.
    attempt.open_seat(paused=True)
    return attempt.expect_ack(attempt.ask(f"answer {attempt.nonce}"))


CANARY = Canary("ack", _attempt, lambda settings: settings.ack)
