"""Postgres's NOTIFY queue. A listening client that never reads fills it, and then sends fail."""

from typing import NamedTuple

from wakebus.supervisor.database import Database

FILLING, FULL = 0.5, 0.95


class Backlog(NamedTuple):
    # The fraction of the queue that is in use.
    used: float
    # The client that is most likely to hold it back, if the database role may see one.
    pid: int | None
    application: str | None
    is_stalled: bool | None  # Postgres is waiting for it to read. Otherwise it is in a transaction

    @property
    def is_full(self) -> bool:
        return self.used >= FULL

    @property
    def headline(self) -> str:
        if self.is_full:
            return "The NOTIFY queue is full, so mail cannot be sent"
        return "The NOTIFY queue is filling up"

    @property
    def cause(self) -> str:
        used = f"It is {self.used:.0%} full."
        if self.pid is None:
            return f"{used} A client that this database role may not see is not reading from it."
        client = f"The client with pid {self.pid} ({self.application or 'unnamed'})"
        if self.is_stalled:
            return f"{used} {client} is not reading its notifications."
        return f"{used} {client} has the oldest open transaction, which holds notifications back."

    @property
    def statement(self) -> str:
        """The SQL that ends the client, or with which an administrator finds it."""
        if self.pid is None:
            return "SELECT pid, wait_event, xact_start FROM pg_stat_activity"
        return f"SELECT pg_terminate_backend({self.pid})"


def find_backlog(database: Database) -> Backlog | None:
    """Asking also frees the part of the queue that was held by clients that have gone."""
    backlog = Backlog(*database.rows("notify_backlog")[0])
    return backlog if backlog.used >= FILLING else None
