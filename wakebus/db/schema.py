"""Installs and migrates the schema.

Tables change through the numbered files in sql/migrations. The files in sql/functions hold each
function's one current text, and replace all functions on every migration.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from packaging.version import Version

from wakebus.base.code_version import code_version
from wakebus.base.errors import Refused
from wakebus.db.connection import Connection, translated_errors
from wakebus.db.session_role import grant_session_role

_FOLDER = Path(__file__).parents[1] / "sql"
_MIGRATION_LOCK = 1464000000

# What the markers in functions' headers stand for. sql/functions/_shared.sql explains them.
_MARKER = re.compile(r"/\* caller: (anyone|listener|supervisor|owner|trigger)(, full scans)? \*/")
# A plan made while a table was small must still use its index when the table is large.
_INDEXES_ONLY = (
    "SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off"
)

_TRIGGERS = """
    SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
    FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
    WHERE pronamespace = 'wakebus'::regnamespace"""
_FUNCTIONS = """
    SELECT 'DROP ROUTINE ' || string_agg(oid::regprocedure::text, ', ')
    FROM pg_proc WHERE pronamespace = 'wakebus'::regnamespace HAVING count(*) > 0"""
_TYPES = """
    SELECT 'DROP TYPE ' || string_agg(oid::regclass::text, ', ')
    FROM pg_class WHERE relnamespace = 'wakebus'::regnamespace AND relkind = 'c'
    HAVING count(*) > 0"""

_FINGERPRINTS = """
    SELECT jsonb_object_agg(name, md5(definition)) FROM (
        SELECT proname::text, string_agg(it, '' ORDER BY it COLLATE "C") FROM pg_proc,
            concat(prosrc, proargnames, proconfig, prosecdef, provolatile, proisstrict) AS it
        WHERE pronamespace = 'wakebus'::regnamespace GROUP BY proname
        UNION ALL
        SELECT tgname || ' on ' || relname, concat(tgenabled, tgtype)
        FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
        WHERE relnamespace = 'wakebus'::regnamespace AND NOT tgisinternal
    ) AS objects (name, definition)"""


def _migrations() -> dict[int, Path]:
    return {int(path.name[:3]): path for path in sorted((_FOLDER / "migrations").glob("*.sql"))}


def latest_version() -> int:
    return max(_migrations())


def _settings_for(marker: re.Match[str]) -> str:
    caller, may_scan = marker.groups()
    settings = ["SECURITY DEFINER"] * (caller == "anyone") + ["SET search_path FROM CURRENT"]
    if caller != "trigger":
        settings += ["SET jit = off"] + [_INDEXES_ONLY] * (not may_scan)
    return " ".join(settings)


def _functions() -> list[str]:
    paths = sorted((_FOLDER / "functions").rglob("*.sql"))
    return [_MARKER.sub(_settings_for, path.read_text("utf-8")) for path in paths]


def _digest() -> str:
    return hashlib.sha256("".join(_functions()).encode()).hexdigest()


def schema_state(connection: Connection) -> Literal["missing", "outdated", "current"]:
    """Refuses a database that a newer release has migrated."""
    with translated_errors():
        exists = "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('wakebus', 'bus')"
        if not connection.execute(exists).rowcount:
            return "missing"
        [(found, digest, release)] = connection.execute(
            "SELECT version, functions_digest, release FROM wakebus.bus"
        )
    if found > latest_version() or Version(release) > Version(version("wakebus")):
        raise Refused(
            f"A newer release of wakebus ({release}, schema {found}) has migrated this database, "
            f"and this is {version('wakebus')} (schema {latest_version()}). Upgrade wakebus here."
        )
    return "current" if (found, digest) == (latest_version(), _digest()) else "outdated"


def _check_server(connection: Connection) -> None:
    if connection.info.server_version < 150000:
        raise Refused("wakebus needs Postgres 15 or later.")
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise Refused("The database must be in UTF8. Make one with: createdb -E UTF8 -T template0")


def _run_generated(connection: Connection, query: str) -> None:
    statements = [statement for (statement,) in connection.execute(query.encode())]
    if statements:
        connection.execute(";".join(statements).encode())


@contextmanager
def changing_schema(connection: Connection) -> Iterator[None]:
    """One transaction, and one at a time, so that two hosts may start together."""
    _check_server(connection)
    with connection.unhurried(), translated_errors(), connection.transaction():
        connection.execute(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})".encode())
        connection.execute(
            "SET LOCAL search_path = wakebus, pg_temp; SET LOCAL check_function_bodies = off;"
            "SET LOCAL lock_timeout = '30s'"
        )
        yield


def migrate(connection: Connection, *, only_if_missing: bool = False) -> str | None:
    """Returns the SQL that an administrator must run, if the owner may not create roles."""
    with changing_schema(connection):
        if schema_state(connection) == "missing":
            connection.execute("CREATE SCHEMA IF NOT EXISTS wakebus")
            upgrade(connection, 0)
        elif not only_if_missing:
            upgrade(connection, connection.execute("SELECT version FROM bus").fetchall()[0][0])
        return grant_session_role(connection)


def drop_functions(connection: Connection) -> None:
    for query in (_TRIGGERS, _FUNCTIONS, _TYPES):
        _run_generated(connection, query)


def change_tables(connection: Connection, after: int, until: int) -> None:
    for number, path in _migrations().items():
        if after < number <= until:
            connection.execute(path.read_bytes())


def upgrade(connection: Connection, found_version: int) -> None:
    drop_functions(connection)
    change_tables(connection, found_version, latest_version())
    for text in _functions():
        connection.execute(text.encode())
    connection.execute("REVOKE ALL ON ALL ROUTINES IN SCHEMA wakebus FROM PUBLIC")
    connection.execute(
        "UPDATE bus SET version = %s, functions_digest = %s, release = %s",
        (latest_version(), _digest(), version("wakebus")),
    )
    connection.execute(f"UPDATE bus SET installed = ({_FINGERPRINTS})".encode())


def altered_objects(connection: Connection) -> list[str]:
    """The functions and triggers that were changed or dropped since the last migration."""
    with translated_errors():
        query = f"SELECT installed, ({_FINGERPRINTS}) FROM wakebus.bus"
        [(installed, found)] = connection.execute(query.encode())
    return sorted(name for name in installed if installed[name] != (found or {}).get(name))


def hosts_on_other_code(connection: Connection) -> list[str]:
    """Reads tables only, since the functions may be what is broken."""
    if schema_state(connection) == "missing":
        return []
    rows = connection.execute(
        "SELECT h.name, r.code ->> 'release' FROM wakebus.host h"
        " JOIN wakebus.listener_run r ON r.id = h.run"
        " WHERE r.ended_at IS NULL AND r.code ->> 'digest' <> %s ORDER BY h.name",
        (code_version()["digest"],),
    )
    return [f"{host} ({release})" for host, release in rows]
