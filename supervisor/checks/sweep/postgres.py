"""Faults of the database that leave it answering."""

from collections.abc import Iterator

from wakebus.supervisor.checks.notify_queue import find_backlog
from wakebus.supervisor.database import Database
from wakebus.supervisor.results import DATABASE, SENDING, TRIGGER, Problem

MOST_CONNECTIONS = 0.9  # as a fraction of the limit


def problems(database: Database) -> Iterator[Problem]:
    if trouble := database.value("trigger_trouble"):
        yield Problem(
            TRIGGER,
            f"The trigger agent_org_bus is {trouble}",
            "Without it, mail is neither checked nor announced to the listeners.",
            "Run: cw db migrate",
            hidden_by=(DATABASE,),
            is_outage=True,
        )
    if backlog := find_backlog(database):
        yield Problem(
            SENDING,
            backlog.headline,
            backlog.cause,
            f"Close that client. In psql: {backlog.statement}",
            hidden_by=(DATABASE,),
            is_outage=backlog.is_full,
        )
    [(used, allowed, setting)] = database.rows("connection_use")
    if used >= allowed * MOST_CONNECTIONS:
        yield Problem(
            "connections",
            "The database is running out of connections",
            f"{used} of {allowed} are in use. Without one, no session can read or send mail.",
            f"Close some clients, or raise {setting}.",
            hidden_by=(DATABASE,),
        )
