"""A person's session: the engine has the terminal, and this process wakes it from behind.

Threads feed one queue with the nudges and the engine's messages, so only `Waker` has state.
"""

import logging
import signal
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Thread

from wakebus.engines import nudges
from wakebus.engines.events import Ended, Event, Ready, Started, Usage
from wakebus.engines.interface import Driver, Engine
from wakebus.engines.meter import Meter
from wakebus.engines.reports import Reporter
from wakebus.engines.streams import parse

log = logging.getLogger(__name__)
POLL_SECONDS = 1
LAST_CALLS_SECONDS = 5


@dataclass(frozen=True)
class Nudge:
    text: str


@dataclass(frozen=True)
class Lost:
    """The engine's messages have ended, so it can no longer be woken."""


@dataclass(frozen=True)
class Left:
    """The person has left."""


# A string is a line from the engine, and None means that there has been nothing for a while.
Item = str | Nudge | Lost | Left | None


class Waker:
    """Also meters the session. It never interrupts a person's turn."""

    def __init__(self, engine: Engine, driver: Driver) -> None:
        self._program = engine.program
        self._driver = driver
        self._reporter = Reporter()
        self._meter = Meter(self._reporter, engine.launch.folder)
        self._busy = False
        self._kept: str | None = None

    def take(self, item: Item) -> None:
        match item:
            case Nudge(text) if self._busy and not self._driver.queues_wakes:
                self._kept = text
            case Nudge(text):
                self._driver.wake(text)
            case Lost():
                self._reporter.report(nudgeable=False)
            case str(line) if (message := parse(line)) and not self._driver.is_fragment(message):
                for event in self._driver.translate(message):
                    self._handle(event)
        for event in self._driver.finish() if item == Left() else self._driver.poll():
            self._handle(event)

    def _handle(self, event: Event) -> None:
        match event:
            case Ready():
                self._reporter.report(nudgeable=True, busy=False)
            case Started(conversation):
                self._busy = True
                self._reporter.report(conversation=conversation, nudgeable=True, busy=True)
            case Usage():
                self._meter.add(event)
                self._reporter.attempt(lambda _: self._meter.ruling())
            case Ended(_, failure):
                self._busy = False
                if failure:
                    self._reporter.report(failure=f"{self._program}: {failure}")
                kept, self._kept = self._kept, None
                if wake_text := self._reporter.end_turn():
                    self._driver.wake(wake_text)
                # The turn may have read what the nudge was for.
                elif kept and self._reporter.attempt(lambda bus: bus.has_unread()):
                    self._driver.wake(kept)


def run(engine: Engine) -> int:
    # Anything printed here would land in the middle of the engine's screen.
    logging.basicConfig(filename=engine.launch.folder / "connect.log", filemode="w")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    queue: SimpleQueue[Item] = SimpleQueue()
    try:
        with nudges.bound(engine.launch.nudge_socket) as listening, engine.interactive() as live:
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the engine's to interpret.
            for source in (live.messages, iter(lambda: Nudge(nudges.receive(listening)), None)):
                Thread(target=_feed, args=(source, queue), daemon=True).start()
            waking = Thread(target=_serve, args=(Waker(engine, live.driver), queue), daemon=True)
            waking.start()
            try:
                status = live.wait()
            finally:
                queue.put(Left())
                waking.join(LAST_CALLS_SECONDS)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status if status >= 0 else 128 - status


def _feed(source: Iterable[Item], queue: SimpleQueue[Item]) -> None:
    try:
        for item in source:
            queue.put(item)
    except Exception:
        log.exception("lost touch with the engine")
    queue.put(Lost())


def _serve(waker: Waker, queue: SimpleQueue[Item]) -> None:
    item: Item = None
    while item != Left():
        try:
            waker.take(item)
        except Exception:  # The person's session goes on, and the listener repeats the nudge.
            log.exception("could not wake the engine")
        try:
            item = queue.get(timeout=POLL_SECONDS)
        except Empty:
            item = None
    waker.take(item)
