"""Backups: a zip file of each table in COPY's text form, with a manifest.

Unlike pg_dump's output, it restores into any supported Postgres, older ones too. A restore makes
the tables as they were at the backup's schema version, fills them, and migrates from there.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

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
_ADVANCE_SEQUENCE = """
    SELECT setval(format('wakebus.%%I', sequencename), greatest(last_value, %(value)s))
    FROM pg_sequences WHERE schemaname = 'wakebus' AND sequencename = %(name)s"""
_TOKENS = """
    SELECT token_hash, revoked_at IS NULL AND NOT retired
    FROM seat_token JOIN seat ON seat.name = seat_token.seat"""
# What was running at the backup is not running now, and its requests go on at the next `cw up`.
# The row in last_restore has each host set aside the board's files that differ from their keys.
_START_AFRESH = """
    SELECT end_session(id, NULL) FROM session WHERE running;
    UPDATE listener_run SET ended_at = now(), clean = true WHERE ended_at IS NULL;
    DELETE FROM board_file;
    DELETE FROM last_restore;
    INSERT INTO last_restore DEFAULT VALUES"""
_TOKENS_REVOKED = (
    "The restore revoked the tokens of {seats}, because this database cannot tell whether they "
    "were revoked after the backup. Make new ones with `cw token create SEAT`. If you know that "
    "none was, restore again with --replace --keep-tokens."
)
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


class _Replaced(NamedTuple):
    """What a restore carries over from the bus that it replaces."""

    login: tuple[Any, ...] | None  # of the sessions' role
    sequences: dict[str, int]
    token_is_valid: dict[bytes, bool]  # by the token's hash


def restore(
    connection: Connection,
    path: Path,
    *,
    replace: bool,
    keep_tokens: bool = False,
    warn: Callable[[str], object] = lambda notice: None,
) -> str | None:
    """All or nothing. Returns what `schema.migrate` does.

    A token that this database never knew may have been revoked since the backup. So it is revoked,
    unless `keep_tokens` is set, and both `warn` and the operator's inbox are told.
    """
    try:
        with zipfile.ZipFile(path) as archive, schema.changing_schema(connection):
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] > _FORMAT or manifest["version"] > schema.latest_version():
                raise Refused(f"A newer release of wakebus made {path}. Upgrade wakebus.")
            old = _clear(connection, replace=replace)
            schema.change_tables(connection, 0, manifest["version"])
            _fill(connection, archive, manifest)
            schema.upgrade(connection, manifest["version"])
            if old.login:
                connection.execute(
                    "UPDATE bus SET session_role = %s, session_password = %s", old.login
                )
            # Ids that were given out since the backup name logs and mail, so none is used again.
            for name, value in old.sequences.items():
                connection.execute(_ADVANCE_SEQUENCE, {"name": name, "value": value})
            connection.execute(_START_AFRESH)
            if seats := _revoke_tokens(connection, old.token_is_valid, keep_unknown=keep_tokens):
                notice = _TOKENS_REVOKED.format(seats=", ".join(seats))
                connection.execute("SELECT tell_operator(%s)", [notice])
                warn(notice)
            return grant_session_role(connection)
    except zipfile.BadZipFile, zlib.error, KeyError, ValueError:
        raise Refused(f"{path} is not a whole wakebus backup. Nothing was changed.") from None


def _clear(connection: Connection, *, replace: bool) -> _Replaced:
    """Leaves an empty schema. Reads only what every version of the schema has."""
    if schema.schema_state(connection) == "missing":
        connection.execute("CREATE SCHEMA IF NOT EXISTS wakebus")
        return _Replaced(None, {}, {})
    if hosts := connection.execute("SELECT name FROM host h WHERE is_listening(h)").fetchall():
        raise Refused(f"Run `cw down` first, on: {', '.join(name for (name,) in hosts)}.")
    old = _Replaced(
        connection.execute("SELECT session_role, session_password FROM bus").fetchone(),
        dict(connection.execute(_SEQUENCES).fetchall()),
        dict(connection.execute(_TOKENS).fetchall()),
    )
    if not replace and old.sequences.keys() - {"listener_run_id_seq"}:
        raise Refused("This bus has been used. To drop what it holds, add --replace.")
    schema.drop_functions(connection)
    connection.execute("DROP SCHEMA wakebus CASCADE; CREATE SCHEMA wakebus")
    return old


def _revoke_tokens(
    connection: Connection, is_valid: dict[bytes, bool], *, keep_unknown: bool
) -> list[str]:
    """Revokes those that were revoked since the backup, or may have been.

    Returns the seats of the second kind.
    """
    live = connection.execute(
        "SELECT id, seat, token_hash FROM seat_token WHERE revoked_at IS NULL"
    )
    doomed = [row for row in live if not is_valid.get(row[2], keep_unknown)]
    connection.execute(
        "UPDATE seat_token SET revoked_at = now() WHERE id = ANY (%s)", [[row[0] for row in doomed]]
    )
    return sorted({seat for _, seat, token_hash in doomed if token_hash not in is_valid})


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
