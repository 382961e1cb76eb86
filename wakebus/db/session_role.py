"""The database role that sessions get. It can call the bus's functions, and nothing else."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg import sql

from wakebus.base.errors import BadUsage, Unreachable
from wakebus.db.connection import Connection, connect, parse_url, translated_errors

# How to reach the server, as opposed to who the owner is.
_ROUTE = (
    *("host", "hostaddr", "port", "options"),
    *("sslmode", "sslrootcert", "sslnegotiation", "channel_binding"),
)

# Neon refuses a hashed password, and only at commit, so the role gets the plain one. The server
# reads it from the table, which keeps it out of the statement log. An error is raised anew because
# the first one's context quotes the password.
_CREATE_ROLE = (
    "DO $$ BEGIN EXECUTE (SELECT format('CREATE ROLE %I LOGIN PASSWORD %L', session_role,"
    " session_password) FROM wakebus.bus);"
    " EXCEPTION WHEN OTHERS THEN RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM; END $$;"
)


def _login(connection: Connection) -> tuple[str, str]:
    [(role, password)] = connection.execute(
        "SELECT session_role, session_password FROM wakebus.bus"
    )
    return role, password


def _has_role(connection: Connection, name: str) -> bool:
    return bool(connection.execute("SELECT FROM pg_roles WHERE rolname = %s", (name,)).rowcount)


def _statement_for_administrator(connection: Connection, name: str, password: str) -> str:
    """It does not show the password."""
    if _has_role(connection, "neon_superuser"):
        return _CREATE_ROLE  # Neon's administrators may read every table, which others may not
    verifier = connection.pgconn.encrypt_password(password.encode(), name.encode()).decode()
    create = sql.SQL("CREATE ROLE {} LOGIN PASSWORD {};").format(sql.Identifier(name), verifier)
    return create.as_string(connection)


def grant_session_role(connection: Connection) -> str | None:
    """Returns the SQL that an administrator must run, if the owner may not create roles."""
    name, password = _login(connection)
    role = sql.Identifier(name)
    if not _has_role(connection, name):
        try:
            with connection.transaction():
                connection.execute(_CREATE_ROLE)
        except psycopg.errors.InsufficientPrivilege:
            return _statement_for_administrator(connection, name, password)

    [(functions, database)] = connection.execute(
        "SELECT string_agg(oid::regprocedure::text, ', '), current_database() FROM pg_proc"
        " WHERE pronamespace = 'wakebus'::regnamespace AND prosecdef"
    )
    connection.execute(
        sql.SQL(
            "GRANT CONNECT ON DATABASE {0} TO {1}; GRANT USAGE ON SCHEMA wakebus TO {1};"
            "GRANT EXECUTE ON FUNCTION {2} TO {1}"
        ).format(sql.Identifier(database), role, sql.SQL(functions))
    )
    return None


def _candidates(connection: Connection, owner_url: str) -> Iterator[str]:
    role, password = _login(connection)
    info = connection.info
    # Supabase's pooler finds the project by a suffix of the login name: ROLE.PROJECT.
    [(owner,)] = connection.execute("SELECT session_user")
    if info.user.startswith(f"{owner}."):
        role += quote(info.user.removeprefix(owner), safe="")
    found: dict[str, Any] = {"host": info.host, "port": info.port} | parse_url(owner_url)
    route = {key: found[key] for key in _ROUTE if key in found}
    routes = [route]
    if info.host.startswith("/"):
        # A server's socket often lets in only the role that is named like the OS account.
        routes.append(route | {"host": "localhost"})
    for route in routes:
        query = urlencode(route, quote_via=quote)
        yield f"postgresql://{role}:{password}@/{quote(info.dbname, safe='')}?{query}"


def session_url(connection: Connection, owner_url: str, configured: str | None) -> str:
    """A URL for sessions, tested here so that a wrong one fails at the start, not in a session."""
    with translated_errors():
        candidates = [configured] if configured else list(_candidates(connection, owner_url))
        role, _ = _login(connection)
    causes = []
    for url in candidates:
        try:
            with closing(connect(url)) as trial, translated_errors():
                [(may_call, may_read)] = trial.execute(
                    "SELECT has_function_privilege('wakebus.hello(text)', 'EXECUTE'),"
                    " has_table_privilege('wakebus.agent_org_handoff', 'SELECT')"
                )
        except Unreachable as error:
            causes.append(error.cause)
            continue
        if may_read or not may_call:
            raise BadUsage(
                "The sessions' database role must be able to call the bus's functions, and unable "
                f"to read its tables. Use the role {role} or a member of it, and run: cw db migrate"
            )
        return url
    raise BadUsage(
        f"Sessions cannot log in as their database role {role}. {causes[0]} Run `cw db migrate`, "
        "let that role in (pg_hba.conf, or the pooler's user list), or set session_database."
    )
