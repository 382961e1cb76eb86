"""Examinations of the database."""

import shlex
from contextlib import closing
from datetime import timedelta

from wakebus.base.errors import BadUsage, Refused, Unreachable
from wakebus.console.doctor.findings import Finding, Findings, Patient
from wakebus.db.connection import connect
from wakebus.db.doorbell import Deaf, Doorbell
from wakebus.db.schema import latest_version, schema_state
from wakebus.db.session_role import session_url
from wakebus.supervisor.text import duration
from wakebus.supervisor.watch import Database

LONG_TRANSACTION = timedelta(minutes=5)

_OPEN_TRANSACTIONS = """
    SELECT pid, application_name, now() - xact_start FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND datname = current_database()
        AND now() - xact_start > %s ORDER BY xact_start LIMIT 10"""


def database(patient: Patient) -> Findings:
    embedded = patient.location.embedded
    try:
        connection = patient.reachable = connect(patient.location.url, "wakebus doctor")
    except (Unreachable, BadUsage) as error:
        mend = "cw up" if embedded else f"Start its server, or correct `database`: {patient.edit}"
        yield Finding("error", str(error).partition(" If the bus is not")[0], mend)
        return
    [(version, fsync)] = connection.execute(
        "SELECT current_setting('server_version'), current_setting('fsync')"
    )
    yield Finding("ok", f"{'embedded ' * embedded}Postgres {version}")
    if fsync == "off":
        mend = _psql("ALTER SYSTEM SET fsync = on", "SELECT pg_reload_conf()")
        yield Finding("warning", "fsync is off, so a power cut can lose mail", mend)


def _psql(*statements: str) -> str:
    return 'psql "$(cw db url)" ' + " ".join(f"-c {shlex.quote(one)}" for one in statements)


def pooler(patient: Patient) -> Findings:
    assert patient.connection
    try:
        with closing(Doorbell(patient.location.listen_url)) as doorbell:
            doorbell.prove(patient.location.url)
    except (Deaf, Unreachable) as error:
        yield Finding("error", str(error), f"Set `listen_database`: {patient.edit}")
    else:
        yield Finding("ok", "notifications reach a listening connection")


def schema(patient: Patient) -> Findings:
    connection = patient.connection
    try:
        state = schema_state(connection)
    except Refused as error:
        yield Finding("error", str(error), "Install the newer wakebus here, then: cw up")
        return
    if state != "current":
        is_automatic = state == "missing" or patient.location.embedded
        yield Finding("error", f"it is {state}", "cw up" if is_automatic else "cw db migrate")
        return
    patient.has_schema = True
    if trouble := Database(connection).value("trigger_trouble"):
        yield Finding("error", f"the trigger agent_org_bus is {trouble}", "cw db migrate")
    else:
        yield Finding("ok", f"version {latest_version()}")
    try:
        session_url(connection, patient.location.listen_url, patient.config.session_database)
    except BadUsage as error:
        yield Finding("error", str(error), "cw db migrate")


def transactions(patient: Patient) -> Findings:
    found = patient.connection.execute(_OPEN_TRANSACTIONS, [LONG_TRANSACTION]).fetchall()
    for pid, application, age in found:
        yield Finding(
            "warning",
            f"pid {pid} ({application or 'unnamed'}) has had one open for {duration(age)}. "
            "Old rows cannot be cleared until it ends, so the bus gets slower",
            _psql(f"SELECT pg_terminate_backend({pid})"),
        )
    if not found:
        yield Finding("ok", f"none has been open for {duration(LONG_TRANSACTION)}")
