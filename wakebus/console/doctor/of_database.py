"""Examinations of the database."""

import shlex
from contextlib import closing
from datetime import timedelta

from wakebus.base.durations import spell_duration
from wakebus.base.errors import BadUsage, Refused, Unreachable
from wakebus.console.doctor.findings import Finding, Findings, Level, Setup, Skipped
from wakebus.db.connection import AtServerLimit, connect
from wakebus.db.doorbell import Deaf, Doorbell
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.db.schema import latest_version, schema_state
from wakebus.db.session_role import session_url
from wakebus.supervisor.checks.notify_queue import find_backlog
from wakebus.supervisor.database import Database

LONG_TRANSACTION = timedelta(minutes=5)

_OPEN_TRANSACTIONS = """
    SELECT pid, application_name, date_part('epoch', now() - xact_start) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND datname = current_database()
        AND now() - xact_start > %s ORDER BY xact_start LIMIT 10"""


def database(setup: Setup) -> Findings:
    embedded = setup.location.embedded
    if embedded and (postgres := EmbeddedPostgres(setup.location.home)).is_disk_full():
        yield Finding("error", postgres.full_disk_message(), "cw db prune --flood SEAT")
    try:
        connection = setup.reachable = connect(setup.location.url, "wakebus doctor")
    except (Unreachable, BadUsage) as error:
        fix = "cw up" if embedded else f"Start its server, or correct `database`: {setup.edit}"
        yield Finding("error", error.cause if isinstance(error, Unreachable) else str(error), fix)
        return
    [(version, fsync)] = connection.execute(
        "SELECT current_setting('server_version'), current_setting('fsync')"
    )
    yield Finding("ok", f"{'embedded ' * embedded}Postgres {version}")
    if fsync == "off":
        fix = _psql("ALTER SYSTEM SET fsync = on", "SELECT pg_reload_conf()")
        yield Finding("warning", "fsync is off, so a power cut can lose mail", fix)


def _psql(*statements: str) -> str:
    return 'psql "$(cw db url)" ' + " ".join(f"-c {shlex.quote(one)}" for one in statements)


def notify_queue(setup: Setup) -> Findings:
    if not setup.has_schema:
        raise Skipped("it needs the database and its schema")
    if backlog := find_backlog(Database(setup.connection)):
        level: Level = "error" if backlog.is_full else "warning"
        yield Finding(level, f"{backlog.headline}. {backlog.cause}", _psql(backlog.statement))
    else:
        yield Finding("ok", "the NOTIFY queue has room")


def pooler(setup: Setup) -> Findings:
    assert setup.connection
    fix = f"Set `listen_database`: {setup.edit}"
    try:
        doorbell = Doorbell(setup.location.listen_url, application="wakebus doctor")
        with closing(doorbell):
            doorbell.prove(setup.location.url)
    except AtServerLimit as error:
        raise Skipped(f"no notification can be sent. {error.cause}") from None
    except (Deaf, Unreachable) as error:
        yield Finding("error", str(error), fix)
    else:
        yield Finding("ok", "notifications reach a listening connection")


def schema(setup: Setup) -> Findings:
    connection = setup.connection
    try:
        state = schema_state(connection)
    except Refused as error:
        yield Finding("error", str(error), "Install the newer wakebus here, then: cw up")
        return
    if state != "current":
        is_automatic = state == "missing" or setup.location.embedded
        yield Finding("error", f"it is {state}", "cw up" if is_automatic else "cw db migrate")
        return
    setup.has_schema = True
    if trouble := Database(connection).value("trigger_trouble"):
        yield Finding("error", f"the trigger agent_org_bus is {trouble}", "cw db migrate")
    else:
        yield Finding("ok", f"version {latest_version()}")
    try:
        session_url(connection, setup.location.listen_url, setup.config.session_database)
    except BadUsage as error:
        yield Finding("error", str(error), "cw db migrate")


def transactions(setup: Setup) -> Findings:
    found = setup.connection.execute(_OPEN_TRANSACTIONS, [LONG_TRANSACTION]).fetchall()
    for pid, application, age in found:
        yield Finding(
            "warning",
            f"pid {pid} ({application or 'unnamed'}) has had one open for {spell_duration(age)}. "
            "Old rows cannot be cleared until it ends, so the bus gets slower",
            _psql(f"SELECT pg_terminate_backend({pid})"),
        )
    if not found:
        yield Finding(
            "ok", f"none has been open for {spell_duration(LONG_TRANSACTION.total_seconds())}"
        )
