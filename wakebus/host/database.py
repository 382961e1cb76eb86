"""Getting the database ready for a listener, or for one of the operator's commands."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from wakebus.base.errors import Refused
from wakebus.db.connection import connect
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.db.schema import migrate, schema_state
from wakebus.home.location import Location
from wakebus.host.daemons import find_daemon


def administrator_message(statement: str) -> str:
    return (
        "This database role may not create the role that sessions use. Have an administrator "
        f"run the SQL below, then run: cw db migrate\n\n{statement}"
    )


def prepare_database(
    location: Location, before_upgrade: Callable[[], object] = lambda: None
) -> None:
    """Starts the embedded Postgres and installs the schema. A shared one is not upgraded here."""
    if location.embedded:
        EmbeddedPostgres(location.home).start()
    with closing(connect(location.url)) as connection:
        state = schema_state(connection)
        if state == "outdated":
            if not location.embedded:
                raise Refused(
                    "The database is from an older release of wakebus. Run: cw db migrate"
                )
            before_upgrade()
        if state != "current" and (left := migrate(connection, only_if_missing=state == "missing")):
            raise Refused(administrator_message(left))


@contextmanager
def database_running(location: Location) -> Iterator[None]:
    """Starts an embedded Postgres that is down, and stops it after if the bus is still down."""
    if not location.embedded:
        yield
        return
    home, postgres = location.home, EmbeddedPostgres(location.home)
    location.claim_home()
    with home.lock("db"):  # or one command would stop it under another
        was_started = postgres.start()
        try:
            yield
        finally:
            if was_started:
                with home.lock("up"):
                    postgres.stop(unless=lambda: find_daemon(home, "listener") is not None)
