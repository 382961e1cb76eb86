"""Calls about sessions that the database has not yet taken. They are kept through any outage."""

import logging

from wakebus.base.errors import WakebusError
from wakebus.listener.connections import Connections
from wakebus.listener.events import Events

log = logging.getLogger(__name__)

_RETRY = 0.5


class Outbox:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._calls: dict[tuple[str, int], tuple[object, ...]] = {}
        self._postponed: dict[tuple[str, int], str] = {}  # with the reason
        self._waiting_to_retry: set[tuple[str, int]] = set()

    def add(self, function: str, session: int, *arguments: object) -> None:
        self._calls[function, session] = arguments

    def has_ended(self, session: int) -> bool:
        return ("end_session", session) in self._calls

    def deliver(self, database: Connections) -> None:
        """A call that fails, as when its seat is locked, is retried later and delays no other."""
        for key in [key for key in self._calls if key not in self._waiting_to_retry]:
            try:
                database.call(*key, *self._calls[key])
            except WakebusError as error:
                if database.connection.closed:
                    raise
                self._postpone(key, str(error))
            else:
                del self._calls[key]
                self._postponed.pop(key, None)

    def _postpone(self, key: tuple[str, int], why: str) -> None:
        if self._postponed.get(key) != why:
            log.warning("%s for session %d will be tried again: %s", *key, why)
        self._postponed[key] = why
        self._waiting_to_retry.add(key)
        self._events.schedule(key, _RETRY, lambda: self._waiting_to_retry.discard(key))
