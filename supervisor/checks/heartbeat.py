"""The `database` check, which is also the supervisor's heartbeat.

Every host may run a supervisor, but only one leads: it runs the checks and alerts. The others
stand by with a copy of its state. While the database is away, each keeps its role.
"""

import os
import time
from datetime import datetime, timedelta

import msgspec
from psycopg.types.json import Jsonb

from wakebus.base.errors import Unreachable
from wakebus.base.processes import Process
from wakebus.config.supervisor import Canaries
from wakebus.db.connection import NotInstalled
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.location import Location
from wakebus.host.daemons import find_daemon
from wakebus.supervisor.checks import canaries
from wakebus.supervisor.checks.listener_process import inspect
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database, Host
from wakebus.supervisor.results import DATABASE, SWEEP, Problem, Result, utc_now
from wakebus.supervisor.state import RESIDENT_LEASE, SCHEDULED_LEASE, Silence, Span, State, decode
from wakebus.supervisor.store import Store

EVERY = timedelta(minutes=1)
RETRY_AFTER = 2
RESTART_SECONDS = 10


def check_database(context: Context, *, resident: bool) -> Result:
    with context.store.edit() as state:
        if resident or not (state.resident and state.resident.is_alive()):
            state.resident = Process.of(os.getpid()) if resident else None
    deadline = time.monotonic() + RESTART_SECONDS
    result = _try(context, resident)
    while result.status == "failing":
        time.sleep(RETRY_AFTER)
        result = _try(context, resident)
        if time.monotonic() > deadline or not _is_being_restarted(context.location):
            break
    return result


def _is_being_restarted(location: Location) -> bool:
    """The listener restarts a crashed embedded Postgres, and tells the operator itself."""
    if not (location.embedded and find_daemon(location.home, "listener")):
        return False
    postgres = EmbeddedPostgres(location.home)
    return postgres.has_crashed() or postgres.process() is not None  # It may still be recovering.


def _try(context: Context, resident: bool) -> Result:
    began = utc_now()
    try:
        with context.database() as database:
            _beat(context, database, began, resident)
    except NotInstalled as error:
        return _down("The database does not hold the bus", error)
    except Unreachable as error:
        with context.store.edit() as state:
            _note_stop(context, state, None, began)
        if state.is_stopped():
            return Result("skipped", "the bus is stopped")
        last = state.checks.get(DATABASE)
        if context.config.sleeps and last and began - last.at > 3 * EVERY:
            return Result("unknown", f"This host may have only just woken. {error}")
        return _down("The database is unreachable", error)
    return Result("ok")


def _down(title: str, error: Exception) -> Result:
    fix = "Run `cw up` if the database is the embedded one. Otherwise bring its server back."
    return Result.of(Problem(DATABASE, title, str(error), fix, is_outage=True))


def _beat(context: Context, database: Database, began: datetime, resident: bool) -> None:
    me, hosts = context.location.host, database.hosts()
    own = hosts.get(me)
    with context.store.edit() as state:
        _note_stop(context, state, own, began)

    # The lead goes to a supervisor that can reach a person, and then to one that stays awake.
    rank = 2 * bool(context.settings.github) + (not context.config.sleeps)
    clones = msgspec.to_builtins(context.store.read_sightings())
    [(leader, shared)] = database.rows(
        "supervisor_beat",
        me,
        resident,
        -1 if state.is_stopped() else rank,
        RESIDENT_LEASE if resident else SCHEDULED_LEASE,
        Jsonb({**inspect(context.location.home, own), "clones": clones}) if own else None,
    )
    with context.store.edit() as state:
        if shared:
            _take_over(state, decode(shared))
        state.standing_by_for = None if leader == me else leader
        up = [host.name for host in hosts.values() if not host.down]
        if set(state.hosts) - set(up) and SWEEP in state.checks:
            state.checks[SWEEP].is_outdated = True  # It closes a retired host's incidents.
        state.hosts = up
    share_silence(context.store, database)
    database.rows("expect_canaries", me, Jsonb(_expected_canaries(context.settings.canaries)))


def _expected_canaries(settings: Canaries) -> list[dict[str, object]]:
    """What health goes by. Not those of real seats, which are skipped while the seat is at work."""
    return [
        {
            "name": canary.name,
            "on_each_host": canary.on_each_host,
            # It may miss one turn.
            "max_age": (2 * its.every + canary.attempts * its.grace).total_seconds(),
        }
        for canary in canaries.enabled(settings)
        if not canary.seat
        for its in [canary.settings(settings)]
    ]


def _note_stop(context: Context, state: State, own: Host | None, now: datetime) -> None:
    """`cw down` marks the host's row, and removes the record of the applied file."""
    applied_at = context.applied_at()
    if state.stop and state.is_stopped():
        if applied_at and applied_at > state.stop.start:
            state.stop.end = applied_at
        elif own and own.connected and not own.down and now > state.stop.start:
            state.stop.end = now
    elif own.down if own else not applied_at and (context.location.home.path / "id").exists():
        state.stop = Span(now)


def _take_over(state: State, shared: State) -> None:
    for name in set(State.__struct_fields__) - {"stop", "silence", "resident"}:
        setattr(state, name, getattr(shared, name))


def share_silence(store: Store, database: Database) -> None:
    own = store.read().silence
    newest = database.value("share_silence", Jsonb(msgspec.to_builtins(own)) if own else None)
    with store.edit() as state:
        if newest and state.silence == own:
            state.silence = msgspec.convert(newest, Silence)


def share_state(context: Context, database: Database) -> None:
    state = context.store.read()
    database.rows("share_state", context.location.host, msgspec.json.encode(state).decode())
