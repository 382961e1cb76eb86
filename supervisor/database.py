"""The supervisor's calls to the database."""

from datetime import timedelta
from typing import Any, Literal, NamedTuple

from wakebus.db.calls import call
from wakebus.db.connection import Connection

# The answers of the SQL function host_state.
HostState = Literal["listening", "down", "away", "gone"]


class Host(NamedTuple):
    """A row of watched_hosts(). Ages come from the database's clock, as hosts' may disagree."""

    name: str
    run: int
    pid: int
    code: dict[str, Any]
    sleeps: bool
    down: bool  # from the moment that `cw down` begins, while the listener may still run
    connected: bool  # its listener has a connection, whether or not it sends heartbeats
    stopped: bool  # its listener exited cleanly
    state: HostState
    heartbeat_ago: timedelta
    awake_for: timedelta
    last_unclean_run: int | None
    last_unclean_pid: int | None
    supervisor_ago: timedelta | None
    inspection: dict[str, Any] | None

    @property
    def away(self) -> bool:
        return self.state == "away"

    def inspected(self, fact: str) -> Any:
        """What the host's own supervisor saw during this very run of the listener."""
        inspection = self.inspection or {}
        return inspection.get(fact) if inspection.get("run") == self.run else None


class Database:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def rows(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        return call(self.connection, function, arguments)

    def value(self, function: str, *arguments: object) -> Any:
        return self.rows(function, *arguments)[0][0]

    def hosts(self) -> dict[str, Host]:
        return {row[0]: Host(*row) for row in self.rows("watched_hosts")}
