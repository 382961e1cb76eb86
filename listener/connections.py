"""The listener's two connections: one that only listens, and one for its work."""

import os
from typing import Any

from wakebus.client.session import TURNS_CHANNEL
from wakebus.db.calls import call
from wakebus.db.connection import connect, translated_errors
from wakebus.db.doorbell import CHANNEL, Doorbell

# Waiting for a lock would delay every other seat.
# The server too must notice a dead peer, or it would keep the listener's locks.
_SETTINGS = """
    SET lock_timeout = '100ms'; SET statement_timeout = '9s'; SET idle_session_timeout = 0;
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 11000"""


class Connections:
    def __init__(self, url: str, listen_url: str) -> None:
        self.doorbell = Doorbell(listen_url, application="wakebus doorbell")
        try:
            with translated_errors():
                self.doorbell.connection.execute(f"{_SETTINGS}; LISTEN {TURNS_CHANNEL}")
            # From where senders connect, which also shows that both URLs lead to one database.
            self.doorbell.prove(url)
            self.connection = connect(listen_url, "wakebus listener")
            self.connection.patience = 10
            with translated_errors():
                self.connection.execute(_SETTINGS)
            self.connection.prepare_threshold = 0
        except BaseException:
            self.doorbell.close()
            raise

    def call(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        return call(self.connection, function, arguments)

    def send_probe(self) -> str:
        nonce = f"probe {os.urandom(8).hex()}"
        with translated_errors():
            self.connection.execute("SELECT pg_notify(%s, %s)", (CHANNEL, nonce))
        return nonce

    def close(self) -> None:
        self.doorbell.close()
        self.connection.close()
