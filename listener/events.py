"""Sleeps until a descriptor is readable, a timer is due or a signal comes."""

import heapq
import itertools
import os
import selectors
import signal
import time
from collections.abc import Callable, Hashable

Callback = Callable[[], object]


class Events:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._timers: dict[Hashable, tuple[float, Callback]] = {}
        self._queue: list[tuple[float, int, Hashable]] = []
        self._order = itertools.count()

    def watch(self, fd: int, callback: Callback) -> None:
        self._selector.register(fd, selectors.EVENT_READ, callback)

    def unwatch(self, fd: int) -> None:
        self._selector.unregister(fd)

    def watch_once(self, fd: int, callback: Callback) -> None:
        """Takes the descriptor over, and closes it when it has fired."""

        def fire() -> None:
            self.unwatch(fd)
            os.close(fd)
            callback()

        self.watch(fd, fire)

    def on_signals(self, callbacks: dict[int, Callback]) -> None:
        """The callbacks run between steps, never in the middle of one."""
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        for number in callbacks:
            signal.signal(number, lambda *_: None)
        self.watch(reader, lambda: [callbacks[n]() for n in os.read(reader, 64) if n in callbacks])

    def schedule(self, key: Hashable, seconds: float, callback: Callback) -> None:
        """Replaces any timer with the same key."""
        due = time.monotonic() + seconds
        self._timers[key] = due, callback
        heapq.heappush(self._queue, (due, next(self._order), key))
        if len(self._queue) > 4 * len(self._timers) + 100:
            self._queue = sorted(entry for entry in self._queue if self._is_current(entry))

    def cancel(self, key: Hashable) -> None:
        self._timers.pop(key, None)

    def _is_current(self, entry: tuple[float, int, Hashable]) -> bool:
        due, _, key = entry
        return key in self._timers and self._timers[key][0] == due

    def run_once(self, *, block: bool) -> None:
        while self._queue and not self._is_current(self._queue[0]):
            heapq.heappop(self._queue)
        timeout = min(self._queue[0][0] - time.monotonic(), 3600) if self._queue else None
        for selected, _ in self._selector.select(timeout if block else 0):
            # An earlier callback may have closed it.
            if self._selector.get_map().get(selected.fd) is selected:
                selected.data()
        now = time.monotonic()
        while self._queue and self._queue[0][0] <= now:
            if self._is_current(entry := heapq.heappop(self._queue)):
                self._timers.pop(entry[2])[1]()
