"""What every check and alert channel is given: the settings, the state and the database."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from wakebus.config.settings import Config
from wakebus.db.connection import connect
from wakebus.home.location import Location, record_path
from wakebus.supervisor.database import Database
from wakebus.supervisor.store import Store


class Context:
    def __init__(self, config: Config, location: Location) -> None:
        self.config = config
        self.settings = config.supervisor
        self.location = location
        self.store = Store.of(location.home)
        self.stopping = threading.Event()

    @contextmanager
    def database(self) -> Iterator[Database]:
        """A new connection each time, since being able to connect is part of what is checked."""
        with closing(connect(self.location.url, "wakebus supervisor")) as connection:
            yield Database(connection)

    def applied_at(self) -> datetime | None:
        """When a listener last applied the file, or None after `cw down`."""
        try:
            record = record_path(self.location.config_path).stat()
        except FileNotFoundError:
            return None
        return datetime.fromtimestamp(record.st_mtime, UTC)
