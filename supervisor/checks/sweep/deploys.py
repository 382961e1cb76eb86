"""Stale deploys: code that is running, or SQL that is in use, and is not what it should be."""

from collections.abc import Iterator, Mapping

from wakebus.base.errors import Refused
from wakebus.db.schema import altered_objects, schema_state
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database, Host
from wakebus.supervisor.results import ALTERED, DATABASE, TRIGGER, Problem, waking
from wakebus.supervisor.text import first_few


def _code_of(host: str) -> str:
    return f"code:{host}"


def sql_problems(context: Context, database: Database) -> Iterator[Problem]:
    """Reads tables only, since the functions may be what is wrong."""
    title = "The SQL in the database is not the installed SQL"
    # After an upgrade on disk, one `cw up` fixes the listener and the SQL together.
    causes = DATABASE, _code_of(context.location.host)
    try:
        state = schema_state(database.connection)
    except Refused as error:
        yield Problem("sql", title, str(error), "Upgrade wakebus, and run: cw up", hidden_by=causes)
        return
    if state != "current":
        fix = "Run: cw up" if context.location.embedded else "Run: cw db migrate && cw up"
        yield Problem("sql", title, "It is from other code.", fix, hidden_by=causes)
    elif names := altered_objects(database.connection):
        yield Problem(
            ALTERED,
            f"The bus's SQL was altered in the database: {first_few(names, len(names))}",
            "A function or trigger was changed, disabled or dropped after the last migration.",
            "Run: cw db migrate",
            hidden_by=(DATABASE, TRIGGER),
            is_outage=True,
        )


def problems(context: Context, database: Database, hosts: Mapping[str, Host]) -> Iterator[Problem]:
    for host in hosts.values():
        if not host.down:
            yield from judge_code(host)
    for name, seats in database.rows(
        "runners_on_old_code", context.settings.sweep.old_session_after
    ):
        yield Problem(
            f"runners:{name}",
            f"A session is still on old code: {first_few(seats, len(seats))} on {name}",
            "It began before the last upgrade.",
            "End it when it can be spared, as with: cw stop SEAT && cw resume SEAT",
            hidden_by=(DATABASE, waking(name)),
        )
    if queues := [queue for (queue,) in database.rows("queues_on_old_code")]:
        yield Problem(
            "workers",
            f"Workers run other code than the bus: {first_few(queues, len(queues))}",
            fix="Restart them on the wakebus that the listener runs.",
            hidden_by=(DATABASE, *map(_code_of, hosts)),
        )


def judge_code(host: Host) -> Iterator[Problem]:
    name, causes = host.name, (DATABASE, waking(host.name))
    if host.connected and (staleness := host.inspected("stale_code")):
        loaded = f"It loaded release {host.code['release']} {host.code['commit'] or ''}".strip()
        fix = f"On {name}, run `cw up`. It restarts the listener, and sessions go on."
        title = f"The listener on {name} {staleness}"
        yield Problem(_code_of(name), title, loaded, fix, hidden_by=causes)
    elif old := host.inspected("on_old_code"):
        yield Problem(
            _code_of(name),
            f"Old code is running on {name}: the {' and the '.join(sorted(set(old.values())))}",
            "\n".join(f"The {what} is pid {pid}." for pid, what in old.items()),
            f"On {name}, run `cw up`. Restart any of them that you started by hand.",
            hidden_by=causes,
        )
    if behind := host.inspected("behind_upstream"):
        yield Problem(
            f"checkout of wakebus:{name}",
            f"The checkout of wakebus on {name} is {behind} commit{'s' * (behind > 1)} behind "
            "its upstream",
            f"It is {host.code['checkout']}, compared with what it last fetched.",
            "There, run `git pull`, and then `cw up`.",
            hidden_by=(DATABASE,),
        )
