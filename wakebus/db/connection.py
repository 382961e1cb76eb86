"""Connections that fail fast, and driver errors turned into ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

from wakebus.base.errors import BadUsage, Refused, Replaced, Unreachable

_DEFAULTS = {
    "connect_timeout": "3",
    "target_session_attrs": "read-write",  # a standby refuses LISTEN
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "11000",
}


class UnknownSeat(Refused):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class NotInstalled(Unreachable):
    """The database answers, but does not hold this release's bus."""


class DiskFull(Unreachable):
    pass


class AtServerLimit(Unreachable):
    """Such as a full NOTIFY queue."""


class Locked(Unreachable):
    """Another transaction holds a lock that this needs."""


class Connection(psycopg.Connection[TupleRow]):
    """Gives up on a frozen server, which no keepalive would notice."""

    patience: float | None = 20

    @cached_property
    def idle_cursors(self) -> dict[str, psycopg.Cursor[TupleRow]]:
        """By statement. A cursor that repeats its statement skips looking up its adapters."""
        return {}

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except psycopg.OperationalError as error:
            if error.sqlstate is None:
                self.close()
            raise

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """For work whose length grows with the data."""
        patience, self.patience = self.patience, None
        try:
            yield
        finally:
            self.patience = patience


def parse_url(url: str) -> dict[str, Any]:
    try:
        return dict(conninfo_to_dict(url))
    except psycopg.ProgrammingError:
        # The driver's message would quote the URL, password and all.
        raise BadUsage(
            "The database URL cannot be read. Write it like postgresql://user:password@host/name, "
            "with %-escapes for any of @ : / % ? in the password."
        ) from None


def connect(url: str, application: str = "wakebus") -> Connection:
    settings: dict[str, Any] = _DEFAULTS | {"application_name": application} | parse_url(url)
    if "@" in str(settings.get("host", "")).lstrip("@") and "/" not in settings["host"]:
        raise BadUsage("The database URL has two @ signs. Write the one in the password as %40.")
    settings["client_encoding"] = "utf8"
    try:
        # A transaction pooler loses prepared statements, so callers that know better turn them on.
        return Connection.connect(autocommit=True, prepare_threshold=None, **settings)
    except psycopg.OperationalError as error:
        cause = re.sub(r"^connection (failed|is bad): ", "", str(error).split("\n")[0])
        raise Unreachable(
            f"The database is unreachable ({cause}).", "If the bus is not running, run: cw up"
        ) from None


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise translate(error) from None


def translate(error: psycopg.Error) -> Exception:
    """Our error for the driver's. Only the main message is kept, as details can quote mail."""
    state = error.sqlstate or ""
    message = error.diag.message_primary or str(error).split("\n")[0] or "it did not answer in time"
    if state == "WB001":
        return Refused(message)
    if state == "WB002":
        return UnknownSeat(message, error.diag.message_detail or "")
    if state == "WB003":
        return Replaced(message)
    if state in ("3F000", "42883"):
        return NotInstalled(
            f"The database does not hold this release's bus ({message}). "
            "Run `cw up`, or on a shared database: cw db migrate"
        )
    if isinstance(error, psycopg.errors.DiskFull):
        return DiskFull(
            f"The database's disk is full ({message}).",
            "Free some space, or delete a seat's flood with: cw db prune --flood SEAT",
        )
    if isinstance(error, psycopg.errors.ProgramLimitExceeded):
        return AtServerLimit(f"The database is at one of its limits ({message}).", "Run: cw doctor")
    if isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
        return Locked(
            f"Another transaction holds a lock that this needs ({message}).",
            "Try again when it has ended.",
        )
    if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError) or state == "25006":
        return Unreachable(f"The database is unreachable or cannot work ({message}).")
    return Refused(f"The database refused this: {message}.")
