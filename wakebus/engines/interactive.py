"""A person's session: the engine has the terminal, and this process wakes it from behind.

Threads feed one queue with the nudges and the engine's events, so only `Waker` has state.
"""

import logging
import signal
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread

from wakebus.engines import nudges
from wakebus.engines.interface import Engine, Live, Ready, Started, Turn
from wakebus.engines.reports import end_turn, has_unread, report, report_turn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lost:
    """The engine's events have ended, so it can no longer be woken."""


Event = Ready | Started | Turn | Lost | str


class Waker:
    def __init__(self, program: str, live: Live) -> None:
        self._program = program
        self._live = live
        self._busy = False
        self._kept: str | None = None

    def handle(self, event: Event) -> None:
        match event:
            case str(text) if self._busy and not self._live.queues_wakes:
                self._kept = text
            case str(text):
                self._live.wake(text)
            case Ready():
                report(nudgeable=True, busy=False)
            case Lost():
                report(nudgeable=False)
            case Started(conversation):
                self._busy = True
                report(conversation=conversation, nudgeable=True, busy=True)
            case Turn():
                self._busy = False
                report_turn(self._program, event)
                kept, self._kept = self._kept, None
                if wake_text := end_turn():
                    self._live.wake(wake_text)
                elif kept and has_unread():  # The turn may have read what the nudge was for.
                    self._live.wake(kept)


def run(engine: Engine) -> int:
    # Anything printed here would land in the middle of the engine's screen.
    logging.basicConfig(filename=engine.launch.folder / "connect.log", filemode="w")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    queue: SimpleQueue[Event] = SimpleQueue()
    try:
        with nudges.bound(engine.launch.nudge_socket) as listening, engine.interactive() as live:
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the engine's to interpret.
            for source in (live.events, iter(lambda: nudges.receive(listening), None)):
                Thread(target=_feed, args=(source, queue), daemon=True).start()
            Thread(target=_serve, args=(Waker(engine.program, live), queue), daemon=True).start()
            status = live.wait()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status if status >= 0 else 128 - status


def _feed(source: Iterable[Event], queue: SimpleQueue[Event]) -> None:
    try:
        for event in source:
            queue.put(event)
    except Exception:
        log.exception("lost touch with the engine")
    queue.put(Lost())


def _serve(waker: Waker, queue: SimpleQueue[Event]) -> None:
    while True:
        try:
            waker.handle(queue.get())
        except Exception:  # The person's session goes on, and the listener repeats the nudge.
            log.exception("could not wake the engine")
