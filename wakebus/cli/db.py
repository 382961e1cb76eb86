"""`cw db`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import click

from wakebus.base.durations import spell_duration
from wakebus.base.errors import BadUsage, Refused
from wakebus.cli.options import duration_option
from wakebus.cli.progress import progress
from wakebus.config import find_config
from wakebus.db import backup, schema
from wakebus.db.calls import call
from wakebus.db.connection import Connection, connect, translated_errors
from wakebus.home.location import Location, database_urls, load_config, locate, require_config
from wakebus.home.session_notes import refuse_inside_session
from wakebus.host.database import administrator_message, database_running

_FLOOD_SINCE = timedelta(hours=1)


def _location() -> Location:
    """While the bus is down, the file says which database to prepare for the next `cw up`."""
    return locate() if Location.applied(require_config()) else load_config()[1]


@contextmanager
def _as_owner() -> Iterator[Connection]:
    location = _location()
    with database_running(location), closing(connect(location.listen_url)) as connection:
        yield connection


@click.group()
def db() -> None:
    """Look after the database.

    \b
    Example:
      psql "$(cw db url)"
    """
    refuse_inside_session()


@db.command()
def url() -> None:
    """Print the owner's URL, password included.

    \b
    Example:
      psql "$(cw db url)"
    """
    click.echo(_location().url if find_config() else database_urls()[0])


@db.command()
@click.option("--yes", is_flag=True, help="Go on although some hosts run other code.")
def migrate(yes: bool) -> None:
    """Install or upgrade the schema. It also restores the bus's functions and trigger.

    \b
    Example:
      cw db migrate
    """
    with _as_owner() as connection:
        if hosts := schema.hosts_on_other_code(connection):
            click.echo(f"These hosts run older or other code: {', '.join(hosts)}.")
            is_safe = yes or schema.schema_state(connection) == "current"
            if not (is_safe or (sys.stdin.isatty() and click.confirm("Migrate under them?"))):
                raise Refused("Not migrated. Run `cw down` on those hosts first, or add --yes.")
            click.echo("Upgrade wakebus on each, and run `cw up` there.")
        if statement := schema.migrate(connection):
            raise Refused(administrator_message(statement))
    click.echo("The database is up to date.")


@db.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def back_up(file: Path) -> None:
    """Save everything that the bus holds to FILE. The bus may be running.

    \b
    Example:
      cw db backup acme-monday.zip
    """
    with progress("Backing up"), _as_owner() as connection:
        backup.back_up(connection, file)
    click.echo(
        f"Saved {file} ({file.stat().st_size / 1e6:.1f} MB). It holds all mail: keep it safe."
    )


@db.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Drop what the bus holds now.")
@click.option(
    "--keep-tokens", is_flag=True, help="Trust the backup's seat tokens in a new database."
)
def restore(file: Path, replace: bool, keep_tokens: bool) -> None:
    """Load a backup into a bus that is down.

    \b
    Example:
      cw db restore acme-monday.zip && cw up
    """
    with progress("Restoring"), _as_owner() as connection:
        if statement := backup.restore(
            connection, file, replace=replace, keep_tokens=keep_tokens, warn=click.echo
        ):
            raise Refused(f"Restored. {administrator_message(statement)}")
    click.echo("Restored. Run: cw up")


@db.command()
@duration_option("--older-than", "Keep what is younger than this.")
@click.option("--flood", metavar="SEAT", help="Delete what this seat has sent lately instead.")
@duration_option("--since", "With --flood: how far back to delete. [default: 1h]")
def prune(older_than: timedelta | None, flood: str | None, since: timedelta | None) -> None:
    """Delete old history, or one seat's flood of mail.

    --older-than always keeps open requests and unread mail. --flood deletes unread mail too, but
    keeps requests that were read, each request's first answer and each key's current value.

    \b
    Examples:
      cw db prune --older-than 90d
      cw db prune --flood builder --since 8h
    """
    if flood is not None and older_than is None:
        _drop_flood(flood, _FLOOD_SINCE if since is None else since)
        return
    if older_than is None or flood is not None or since is not None:
        raise BadUsage(
            "Say how much to keep, like this: cw db prune --older-than 90d. "
            "Or name a flood: cw db prune --flood SEAT --since 8h"
        )
    with progress("Pruning"), _as_owner() as connection, connection.unhurried():
        [(messages, sessions)] = call(connection, "prune", [older_than])
    click.echo(f"Deleted {messages} messages and {sessions} sessions.")


def _drop_flood(seat: str, since: timedelta) -> None:
    with progress("Pruning"), _as_owner() as connection, connection.unhurried():
        [(deleted,)] = call(connection, "drop_flood", [seat, since])
        with translated_errors():  # until a vacuum, deleted rows keep their space
            connection.execute("VACUUM wakebus.agent_org_handoff, wakebus.board_version")
    click.echo(
        f"Deleted {deleted} messages and board versions that {seat} wrote in the last "
        f"{spell_duration(since.total_seconds())}."
    )
