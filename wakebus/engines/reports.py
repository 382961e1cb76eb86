"""A session's standing connection to the bus, and what it says on it."""

import logging
from collections.abc import Callable
from typing import Any

from wakebus.base.errors import WakebusError
from wakebus.client.bus import Bus
from wakebus.mcp.seat import connection

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self) -> None:
        self._bus: Bus | None = None

    @property
    def bus(self) -> Bus:
        """Connects on first use, and raises as `Bus.connect` does."""
        self._bus = self._bus or connection.share()
        return self._bus

    def attempt[T](self, call: Callable[[Bus], T]) -> T | None:
        """For what the agent's work can go on without while the bus is down."""
        try:
            return call(self.bus)
        except WakebusError as error:
            log.warning("%s", error)
            return None

    def report(self, **facts: Any) -> None:
        self.attempt(lambda bus: bus.session.report(**facts))

    def end_turn(self) -> str | None:
        return self.attempt(lambda bus: bus.session.end_turn())
