"""The state of the bus that every page and the metrics need, shared between requests."""

import threading
import time
from typing import NamedTuple

from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.client.approvals import Approval
from wakebus.client.bus import Bus
from wakebus.console.health import Verdict, verdict
from wakebus.console.status import Status
from wakebus.db.calls import call
from wakebus.home.location import Location

FRESH_SECONDS = 1
ROWS = 50
CANARY_RUNS = 48


class CanaryRun(NamedTuple):
    age: float
    status: str
    stage: str | None
    latency_ms: float | None


# By canary and host, oldest first.
Runs = dict[tuple[str, str | None], list[CanaryRun]]


class Snapshot(NamedTuple):
    status: Status
    verdict: Verdict
    runs: Runs
    approvals: dict[int, Approval]  # those that are pending


def _read(location: Location) -> Snapshot:
    status, runs, approvals = Status(), Runs(), {}
    try:
        with Bus.connect(location.url) as bus:
            for row in call(bus.caller.connection, "list_canary_runs", [CANARY_RUNS]):
                runs.setdefault(row[:2], []).append(CanaryRun(*row[2:]))
            status.read_bus(bus, ROWS)
            status.read_canaries(bus)
            approvals = {it.id: it for it in bus.approvals.pending()}
    except WakebusError as error:
        status.database_error = redact(str(error))
    status.read_supervisor(location.home)
    if status.database_error and location.embedded and not Location.applied(location.config_path):
        stopped = Verdict("bad", "The bus is stopped", "To start it, run: cw up")
        return Snapshot(status, stopped, runs, approvals)
    return Snapshot(status, verdict(status), runs, approvals)


class Snapshots:
    """However many pages are open, the state is read once at a time and once a second."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._lock = threading.Lock()
        self._last: Snapshot | None = None
        self._read_at = 0.0

    def latest(self) -> Snapshot:
        with self._lock:
            if not self._last or time.monotonic() - self._read_at > FRESH_SECONDS:
                self._last = _read(self._location)
                self._read_at = time.monotonic()
            return self._last

    def forget(self) -> None:
        """After an action, so that the next page shows its effect."""
        with self._lock:
            self._last = None
