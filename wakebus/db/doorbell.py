"""A connection that listens. A notification only says which rows to read, and is not trusted."""

import os
import select
import time
from contextlib import closing

from psycopg import sql

from wakebus.base.errors import BadUsage
from wakebus.db.connection import connect, translated_errors

CHANNEL = "agent_org_bus"
PROOF_TIMEOUT = 4


class Deaf(BadUsage):
    """LISTEN was accepted, but notifications do not arrive."""


class Doorbell:
    def __init__(self, url: str, channel: str = CHANNEL, application: str = "wakebus") -> None:
        self.channel = channel
        self.connection = connect(url, application)
        self._heard: list[str] = []
        self.connection.add_notify_handler(lambda note: self._heard.append(note.payload))
        try:
            with translated_errors():
                self.connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
                backend = self.connection.execute("SELECT pg_backend_pid()").fetchall()[0][0]
                self.fd = self.connection.fileno()
                self._poller = select.poll()
                self._poller.register(self.fd, select.POLLIN)
                # A pooler makes up the pid that it gives its clients.
                if backend != self.connection.info.backend_pid:
                    self.prove(url)
        except BaseException:
            self.close()
            raise

    def prove(self, sender_url: str) -> None:
        """Sends a nonce from a second connection: one from this one would pass any pooler."""
        nonce = f"probe {os.urandom(8).hex()}"
        with closing(connect(sender_url)) as sender, translated_errors():
            sender.execute("SELECT pg_notify(%s, %s)", (self.channel, nonce))
        deadline = time.monotonic() + PROOF_TIMEOUT
        while nonce not in self._heard:
            if not self._poller.poll(max(deadline - time.monotonic(), 0) * 1000):
                raise Deaf(
                    "LISTEN hears no notifications here, so mail would wake nobody. A pooler in "
                    "transaction mode, such as PgBouncer, does that. Set listen_database in "
                    "wakebus.yaml to a direct or session-mode URL of the same database."
                )
            self.receive()
        self._heard.remove(nonce)

    def receive(self) -> None:
        raw = self.connection.pgconn
        with translated_errors():
            raw.consume_input()
        while note := raw.notifies():
            self._heard.append(note.extra.decode(errors="replace"))

    def take(self) -> list[str]:
        """The payloads that have arrived. Does not block."""
        self.receive()
        heard, self._heard = self._heard, []
        return heard

    def wait(self, timeout: float) -> list[str]:
        if not self._heard:
            self._poller.poll(max(timeout, 0) * 1000)
        return self.take()

    def close(self) -> None:
        self.connection.close()
