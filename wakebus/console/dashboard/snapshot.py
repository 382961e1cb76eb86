"""All that the page and the metrics show, read at one time and shared between requests."""

import threading
import time
from typing import NamedTuple

from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.client import history
from wakebus.client.bus import Bus
from wakebus.client.history import MailLine
from wakebus.console.status import Status
from wakebus.db.calls import call
from wakebus.home.location import Location

FRESH_SECONDS = 1
ROWS = 50
RECENT_MAIL = 8
CANARY_RUNS = 48
WAKES = 200


class CanaryRun(NamedTuple):
    age: float
    status: str
    stage: str | None
    latency_ms: float | None


# By canary and host, oldest first.
Runs = dict[tuple[str, str | None], list[CanaryRun]]


class Wake(NamedTuple):
    mail: int
    seat: str
    how: str
    age: float
    latency_ms: float


class Snapshot(NamedTuple):
    status: Status
    runs: Runs
    wakes: list[Wake]
    mail: list[MailLine]


def _read(location: Location) -> Snapshot:
    status, runs, wakes, mail = Status(), Runs(), [], []
    try:
        with Bus.connect(location.url) as bus:
            connection = bus.caller.connection
            for row in call(connection, "list_canary_runs", [CANARY_RUNS]):
                runs.setdefault(row[:2], []).append(CanaryRun(*row[2:]))
            wakes = [Wake(*row) for row in call(connection, "list_wake_latencies", [WAKES])]
            mail = history.search(bus.caller, limit=RECENT_MAIL)
            status.read_bus(bus, ROWS)
            status.read_canaries(bus)
    except WakebusError as error:
        status.database_error = redact(str(error))
    status.read_supervisor(location.home)
    return Snapshot(status, runs, wakes, mail)


class Snapshots:
    """However many pages are open, the database is asked once at a time and once a second."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._lock = threading.Lock()
        self._last: Snapshot | None = None
        self._read_at = 0.0

    def latest(self) -> Snapshot:
        with self._lock:
            if not self._last or time.monotonic() - self._read_at > FRESH_SECONDS:
                self._last = _read(self.location)
                self._read_at = time.monotonic()
            return self._last
