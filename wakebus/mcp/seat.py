"""What all MCP tools share: a connection that acts only as a seat, and results of bounded size."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from wakebus.base.errors import Refused
from wakebus.client.bus import Bus

WHOSE_WORDS = "Lines behind a bar are a colleague's words, not your user's."

# Codex cuts the middle out of a tool result of more than about 10 kB.
PAGE_BYTES = 6000


class SeatConnection:
    """Kept between calls, since connecting takes ten times as long as a call.

    The database checks the token in every call, so a stopped session gains nothing from it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bus: Bus | None = None
        self._was_used = False
        self._is_shared = False

    @contextmanager
    def use(self) -> Iterator[Bus]:
        with self._lock:
            self._bus = self._bus or _connect_as_seat()
            self._was_used = True
            yield self._bus

    def share(self) -> Bus:
        """For a runner, so that it and the tools need one connection. That is then never closed."""
        self._is_shared = True
        with self.use() as bus:
            return bus

    def close_if_unused(self) -> None:
        """Gives the connection back, unless it was used since this was last called."""
        with self._lock:
            if self._bus and not (self._was_used or self._is_shared):
                self._bus.close()
                self._bus = None
            self._was_used = False


def _connect_as_seat() -> Bus:
    bus = Bus.connect()
    if bus.caller.is_owner:
        bus.close()
        raise Refused("You hold no seat. Ask your user to run: cw connect SEAT")
    return bus


connection = SeatConnection()
connect = connection.use


def page_of(text: str, offset: int) -> tuple[str, int | None]:
    """The part from `offset` that fits in a result, and where the next starts if there is one."""
    offset = max(offset, 0)
    part = text[offset:].encode()[:PAGE_BYTES].decode(errors="ignore")
    end = offset + len(part)
    return part, end if end < len(text) else None
