"""Job queues that need a person. The rules are in the SQL function troubled_queues."""

from collections.abc import Iterator
from itertools import groupby

from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.results import ALTERED, DATABASE, Problem
from wakebus.supervisor.text import first_few

_TROUBLES = {
    "failed": (
        "Jobs have failed",
        "See them with `cw jobs list {0} --state failed`, then run `cw jobs retry {0}` or "
        "`cw jobs drop {0} --failed`.",
    ),
    "no worker": ("Jobs wait with no worker", "Start a worker, or run: cw jobs drop {0} --all"),
    "unclaimed": ("Jobs are overdue although a worker is idle", "Restart the workers of {0}."),
}


def problems(context: Context, database: Database) -> Iterator[Problem]:
    limits = context.settings.sweep
    rows = database.rows("troubled_queues", limits.late_after, limits.no_worker_after)
    # An old job that a worker has just put back, or whose worker is restarting, looks the same.
    known = {incident.problem.key for incident in context.store.read().open_incidents()}
    if any(trouble != "failed" and f"jobs:{trouble}" not in known for trouble, _ in rows):
        context.stopping.wait(limits.late_after.total_seconds() / 10)
        again = database.rows("troubled_queues", limits.late_after, limits.no_worker_after)
        rows = [row for row in rows if row in again]
    for trouble, group in groupby(rows, lambda row: row[0]):
        what, fix = _TROUBLES[trouble]
        queues = [queue for _, queue in group]
        yield Problem(
            f"jobs:{trouble}",
            f"{what}: {first_few(queues, len(queues))}",
            fix=fix.format(queues[0]),
            hidden_by=(DATABASE, ALTERED, "claim"),
        )
