"""What every check is given: the settings, the state, and a way into the database."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from wakebus.config.settings import Config
from wakebus.db.calls import call
from wakebus.db.connection import Connection, connect
from wakebus.home.location import Location, record_path
from wakebus.supervisor.state import Store


class Host(NamedTuple):
    """A row of watched_hosts(). Ages come from the database's clock, as hosts' may disagree."""

    name: str
    run: int
    pid: int
    code: dict[str, Any]
    sleeps: bool
    down: bool
    connected: bool
    stopped: bool
    away: bool
    heartbeat_ago: timedelta
    awake_for: timedelta
    last_unclean_run: int | None
    last_unclean_pid: int | None
    supervisor_ago: timedelta | None
    inspection: dict[str, Any] | None


class Database:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def rows(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        return call(self.connection, function, arguments)

    def value(self, function: str, *arguments: object) -> Any:
        return self.rows(function, *arguments)[0][0]

    def hosts(self) -> dict[str, Host]:
        return {row[0]: Host(*row) for row in self.rows("watched_hosts")}


class Watch:
    def __init__(self, config: Config, location: Location) -> None:
        self.config = config
        self.settings = config.supervisor
        self.location = location
        self.store = Store.of(location.home)
        self.stopping = threading.Event()
        self.edited_at = datetime.fromtimestamp(location.config_path.stat().st_ctime, UTC)

    @contextmanager
    def database(self) -> Iterator[Database]:
        """A new connection each time: that one can be made is part of what is checked."""
        with closing(connect(self.location.url, "wakebus supervisor")) as connection:
            yield Database(connection)

    def applied_at(self) -> datetime | None:
        """When a listener last applied the file, or None after `cw down`."""
        try:
            record = record_path(self.location.config_path).stat()
        except FileNotFoundError:
            return None
        return datetime.fromtimestamp(record.st_mtime, UTC)
