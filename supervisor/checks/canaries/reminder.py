"""The reminder canary: a request that is read and ignored gets exactly one reminder."""

import time
from datetime import timedelta

from wakebus.supervisor.checks.canaries.attempt import Attempt
from wakebus.supervisor.checks.canaries.running import Canary
from wakebus.supervisor.checks.canaries.stages import Miss, Stage

REMIND_AFTER = timedelta(milliseconds=300)
REMINDER = Stage("reminder", "reminder:{host}", "Reminders are not sent exactly once on {host}")


def _attempt(attempt: Attempt) -> timedelta:
    attempt.open_seat()
    request = attempt.ask(f"ignore {attempt.lifetime.total_seconds()}", remind_after=REMIND_AFTER)
    attempt.expect_boot(request)
    latency = attempt.expect(request, REMINDER, "no reminder came", lambda it: it.reminder_after)
    # Give the listener both the time and a reason to remind again.
    time.sleep(REMIND_AFTER.total_seconds())
    attempt.expect_ack(attempt.ask("look again"))
    time.sleep(REMIND_AFTER.total_seconds() / 3)
    seen = attempt.progress(request)
    if (seen.reminders, seen.sender_told) != (1, 1):
        why = f"{seen.reminders} reminders came, and the sender was told {seen.sender_told} times"
        raise Miss(REMINDER, why)
    return latency


CANARY = Canary("reminder", _attempt, lambda settings: settings.reminder)
