"""The sweep: everything that can be seen to be wrong without sending mail.

It states its own rules, and does not call the predicates of the functions that it checks: a shared
predicate would share their bug. Each module here finds the problems of one subject.
"""

from wakebus.supervisor.checks.sweep import beacons, hosts, postgres, seats
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Result


def sweep(context: Context) -> Result:
    with context.database() as database:
        known_hosts = hosts.settled(database, context.store.read())
        return Result.of(
            *postgres.problems(database),
            *hosts.problems(context, known_hosts),
            *seats.problems(context, database),
            *beacons.problems(context, database, known_hosts.get(context.location.host)),
        )
