"""Faults of the database that leave it answering."""

from collections.abc import Iterator

from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.results import DATABASE, TRIGGER, Problem


def problems(context: Context, database: Database) -> Iterator[Problem]:
    if trouble := database.value("trigger_trouble"):
        yield Problem(
            TRIGGER,
            f"The trigger agent_org_bus is {trouble}",
            "Without it, mail is neither checked nor announced to the listeners.",
            "Run: cw db migrate",
            hidden_by=(DATABASE,),
            is_outage=True,
        )
