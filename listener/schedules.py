"""Sends each schedule's request when it is due, and sleeps until the next."""

from wakebus.config.schedules import next_run
from wakebus.listener.connections import Connections

# Timers are monotonic, and the database's clock may be set meanwhile.
_LONGEST_SLEEP = 600


def send_due_schedules(database: Connections, host: str) -> float | None:
    """Returns the seconds until it should be called again, or None if there is no schedule."""
    waits = []
    for name, cron, timezone, next_at, now in database.call("schedules_of", host):
        if next_at is None or next_at <= now:
            # Counting on from now sends one run after downtime, however many were missed.
            due, next_at = next_at, next_run(cron, timezone, now)
            database.call("advance_schedule", name, due, next_at)
        waits.append((next_at - now).total_seconds())
    return min(*waits, _LONGEST_SLEEP) if waits else None
