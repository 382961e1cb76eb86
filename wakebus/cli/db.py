"""`cw db`."""

from contextlib import closing

import click

from wakebus import schema
from wakebus.database import connect
from wakebus.embedded import EmbeddedPostgres
from wakebus.errors import Refused
from wakebus.lifecycle import administrator_message, refuse_inside_session
from wakebus.location import database_urls, load_config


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
    click.echo(database_urls()[0])


@db.command()
def migrate() -> None:
    """Install or upgrade the schema. It also restores the bus's functions and trigger.

    \b
    Example:
      cw db migrate
    """
    _, location = load_config()
    if location.embedded:
        EmbeddedPostgres(location.home).start()
    with closing(connect(location.url)) as connection:
        if statement := schema.migrate(connection):
            raise Refused(administrator_message(statement))
    click.echo("The database is up to date.")
