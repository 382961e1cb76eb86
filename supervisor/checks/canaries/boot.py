"""The boot canary: a request starts a process under a lease, and that process answers."""

from datetime import timedelta

from wakebus.supervisor.checks.canaries.attempt import Attempt
from wakebus.supervisor.checks.canaries.running import Canary


def _attempt(attempt: Attempt) -> timedelta:
    attempt.open_seat()
    return attempt.ask_for_nonce()


CANARY = Canary("boot", _attempt, lambda settings: settings.boot)
