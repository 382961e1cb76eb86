"""The sweep: everything that can be seen to be wrong without sending mail.

It states its own rules, and does not call the predicates of the functions that it checks: a shared
predicate would share their bug. Each module here finds the problems of one subject.
"""

from collections.abc import Iterator

from wakebus.db.connection import NotInstalled
from wakebus.supervisor.checks.sweep import beacons, deploys, hosts, late, postgres, queues, seats
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.results import Problem, Result


def sweep(context: Context) -> Result:
    with context.database() as database:
        stale_sql = list(deploys.sql_problems(context, database))
        try:
            return Result.of(*_problems(context, database), *stale_sql)
        except NotInstalled:
            if not stale_sql:
                raise
            return Result.of(*stale_sql)  # The sweep's own functions are among what is stale.


def _problems(context: Context, database: Database) -> Iterator[Problem]:
    known = hosts.settled(database, context.store.read())
    limits = context.settings.sweep
    listening = [host.name for host in known.values() if hosts.can_act(host, limits)]
    yield from postgres.problems(database)
    yield from hosts.problems(context, known)
    yield from deploys.problems(context, database, known)
    yield from seats.problems(context, database)
    yield from late.problems(context, database, listening)
    yield from queues.problems(context, database)
    yield from beacons.problems(context, database, known.get(context.location.host))
