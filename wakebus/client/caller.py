"""Who is calling the bus, and calls of its SQL functions in that name."""

import os
import select
import threading
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from wakebus.base.errors import Refused
from wakebus.base.text import suggestion
from wakebus.db.calls import call
from wakebus.db.connection import Connection, UnknownSeat, connect
lazy from wakebus.base.processes import ancestors

SCHEMA_VERSION = 14


def _session_above(processes: list[list[Any]]) -> int | None:
    sessions = {(pid, birth): session for session, pid, birth in processes}
    return next((sessions[process] for process in ancestors() if process in sessions), None)


class Caller:
    def __init__(self, url: str, listen_url: str, token: str | None, human: str | None) -> None:
        self.url = url
        self.listen_url = listen_url
        self.in_transaction = False
        self.credential = token or f"as:{human or 'operator'}"
        self._in_use = threading.RLock()
        self._connection = connect(url)
        try:
            self._identify(human)
        except BaseException:
            self.close()
            raise

    def _identify(self, human: str | None) -> None:
        """An agent must never become the operator by losing its variables."""
        processes = self._greet()
        if processes and (session := _session_above(processes)):
            self.credential = f"session:{session}"
            self._greet()
        if self.is_owner and (named := os.environ.get("CW_SEAT")):
            raise Refused(f"CW_SEAT is {named!r}, but there is no CW_TOKEN and no session above.")
        if human and human != self.seat:
            raise Refused(f"You are the seat {self.seat}, and cannot act as {human}.")

    def _greet(self) -> list[list[Any]] | None:
        [greeting] = self.call("hello")
        self.seat: str = greeting[0]
        self.session: int | None = greeting[2]
        self.is_owner: bool = greeting[3]
        version, backend, processes = greeting[4:]
        if version > SCHEMA_VERSION:
            raise Refused("A newer release of wakebus has migrated this database. Upgrade wakebus.")
        # A pooler makes up the pid that it gives its clients.
        if backend == self._connection.info.backend_pid:
            self._connection.prepare_threshold = 2
        return list(processes) if processes else None

    @property
    def connection(self) -> Connection:
        """Opened again if the server has closed it, unless a transaction would be lost."""
        old = self._connection
        if not old.closed and old.pgconn.transaction_status == TransactionStatus.IDLE:
            poller = select.poll()
            poller.register(old.pgconn.socket, select.POLLIN)
            with old.lock:
                if poller.poll(0):  # an idle server speaks only to say goodbye
                    old.close()
        if old.closed and not self.in_transaction:
            self._connection = connect(self.url)
            self._connection.prepare_threshold = old.prepare_threshold
        return self._connection

    def call(
        self, function: str, *arguments: object, on: psycopg.Connection[Any] | None = None
    ) -> list[tuple[Any, ...]]:
        """Calls a function whose first argument is the caller's credential."""
        try:
            if on:
                return call(on, function, (self.credential, *arguments))
            with self._in_use:
                return call(self.connection, function, (self.credential, *arguments))
        except UnknownSeat as error:
            raise Refused(f"{error} {self._nearest_seats(error.name)}".strip()) from None

    def value(self, function: str, *arguments: object) -> Any:
        return self.call(function, *arguments)[0][0]

    def _nearest_seats(self, name: str) -> str:
        credential = None if self.credential.startswith("as:") else self.credential
        # On a new connection, since the refusal has aborted any transaction on ours.
        with connect(self.url) as connection:
            return suggestion(name, (row[0] for row in call(connection, "team", [credential])))

    def release_connection(self) -> None:
        """Closes the connection until the next call, unless another thread is using it."""
        if not self.in_transaction and self._in_use.acquire(blocking=False):
            self._connection.close()
            self._in_use.release()

    def close(self) -> None:
        self._connection.close()
