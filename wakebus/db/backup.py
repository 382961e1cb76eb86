"""Backups: a zip file of each table in COPY's text form, with a manifest.

Unlike pg_dump's, it restores into any supported Postgres, older ones too. A restore makes the
tables as they were at the backup's schema version, fills them, and migrates from there.
"""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from psycopg import sql

from wakebus.base.errors import Refused
from wakebus.db import schema
from wakebus.db.connection import Connection, translated_errors
from wakebus.db.session_role import grant_session_role

_FORMAT = 1
_MANIFEST = "wakebus-backup.json"

# The bus table holds the sessions' password, which belongs to the server and not to the data.
_TABLES = """
    SELECT relname, array_agg(attname::text ORDER BY attnum)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = 'wakebus'::regnamespace AND relkind = 'r' AND relpersistence = 'p'
        AND relname <> 'bus' AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    GROUP BY c.oid, relname ORDER BY c.oid"""
_SEQUENCES = """
    SELECT sequencename, last_value FROM pg_sequences
    WHERE schemaname = 'wakebus' AND last_value IS NOT NULL"""
_PORTABLE_TEXT = "SET LOCAL datestyle = ISO; SET LOCAL intervalstyle = iso_8601"


def _copy(table: str, columns: list[str], direction: str) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("COPY {} ({}) " + direction).format(sql.Identifier("wakebus", table), names)


def back_up(connection: Connection, path: Path) -> None:
    """One consistent snapshot, while the bus runs. The file appears only when it is whole."""
    if path.exists():
        raise Refused(f"{path} already exists. Choose another name, or remove it.")
    if schema.schema_state(connection) == "missing":
        raise Refused("This database holds no bus yet, so there is nothing to back up.")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(0o600, exist_ok=False)
    try:
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                _write(connection, archive)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(connection: Connection, archive: zipfile.ZipFile) -> None:
    with connection.unhurried(), translated_errors(), connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        connection.execute(_PORTABLE_TEXT)
        [(version,)] = connection.execute("SELECT version FROM wakebus.bus")
        tables: dict[str, list[str]] = dict(connection.execute(_TABLES).fetchall())
        for table, columns in tables.items():
            with (
                archive.open(table, "w", force_zip64=True) as member,
                connection.cursor().copy(_copy(table, columns, "TO STDOUT")) as rows,
            ):
                for row in rows:
                    member.write(row)
        sequences: dict[str, int] = dict(connection.execute(_SEQUENCES).fetchall())
    manifest = {"format": _FORMAT, "version": version, "tables": tables, "sequences": sequences}
    archive.writestr(_MANIFEST, json.dumps(manifest))


def restore(connection: Connection, path: Path, *, replace: bool) -> str | None:
    """All or nothing. Returns what `schema.migrate` does."""
    try:
        with zipfile.ZipFile(path) as archive, schema.changing_schema(connection):
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > _FORMAT or manifest["version"] > schema.latest_version():
                raise Refused(f"A newer release of wakebus made {path}. Upgrade wakebus.")
            login = _clear(connection, replace=replace)
            schema.change_tables(connection, 0, manifest["version"])
            _fill(connection, archive, manifest)
            schema.upgrade(connection, manifest["version"])
            if login:
                connection.execute("UPDATE bus SET session_role = %s, session_password = %s", login)
            # What was running then is not running now. Its requests go on at the next `cw up`.
            connection.execute(
                "SELECT end_session(id, NULL) FROM session WHERE running;"
                "UPDATE listener_run SET ended_at = now(), clean = true WHERE ended_at IS NULL"
            )
            return grant_session_role(connection)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise Refused(f"{path} is not a whole wakebus backup. Nothing was changed.") from None


def _clear(connection: Connection, *, replace: bool) -> tuple[Any, ...] | None:
    """Leaves an empty schema, and returns the sessions' login if there was one."""
    if schema.schema_state(connection) == "missing":
        connection.execute("CREATE SCHEMA IF NOT EXISTS wakebus")
        return None
    if hosts := connection.execute("SELECT name FROM host h WHERE is_listening(h)").fetchall():
        raise Refused(f"Run `cw down` first, on: {', '.join(name for (name,) in hosts)}.")
    in_use = (
        "SELECT FROM pg_sequences WHERE schemaname = 'wakebus' AND last_value IS NOT NULL"
        " AND sequencename <> 'listener_run_id_seq'"
    )
    if not replace and connection.execute(in_use).rowcount:
        raise Refused("This bus has been used. To drop what it holds, add --replace.")
    login = connection.execute("SELECT session_role, session_password FROM bus").fetchone()
    schema.drop_functions(connection)
    connection.execute("DROP SCHEMA wakebus CASCADE; CREATE SCHEMA wakebus")
    return login


def _fill(connection: Connection, archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    connection.execute(_PORTABLE_TEXT)
    for table, columns in manifest["tables"].items():
        connection.execute(sql.SQL("DELETE FROM {}").format(sql.Identifier("wakebus", table)))
        with (
            archive.open(table) as member,
            connection.cursor().copy(_copy(table, columns, "FROM STDIN")) as rows,
        ):
            while chunk := member.read(1 << 20):
                rows.write(chunk)
    for name, value in manifest["sequences"].items():
        connection.execute("SELECT setval(format('wakebus.%%I', %s::text), %s)", (name, value))
    connection.execute("ANALYZE agent_org_handoff")
