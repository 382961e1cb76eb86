"""From doorbells and deadlines to wakes: which seats need a look, and doing what SQL says."""

import logging
from collections.abc import Iterable
from typing import Any

from wakebus.base.errors import Replaced, WakebusError
from wakebus.base.python_command import python_module
from wakebus.config.settings import Seat
from wakebus.listener import canary_program
from wakebus.listener.connections import Connections
from wakebus.listener.events import Events
from wakebus.listener.nudges import nudge
from wakebus.listener.schedules import send_due_schedules
from wakebus.listener.sessions import Sessions

log = logging.getLogger(__name__)

_CANARY = Seat(command=tuple(python_module(canary_program.__name__)))
_BATCH = 200
_RETRY_LOCKED = 0.005
_RETRY_FAILED = 2


class Dispatcher:
    def __init__(self, events: Events, sessions: Sessions, host: str, run: int) -> None:
        self.events = events
        self.sessions = sessions
        self.host = host
        self.run = run
        self.seats: dict[str, Seat] = {}
        # Dicts keep their order, so seats are served as they came.
        self._to_wake: dict[str, None] = {}
        self._to_tick: dict[str, None] = {}
        self._schedules_are_due = False

    @property
    def has_work(self) -> bool:
        return bool(self._to_wake or self._to_tick or self._schedules_are_due)

    def look_at(self, seats: Iterable[str]) -> None:
        self._to_wake.update(dict.fromkeys(seats))

    def look_at_clock(self, seat: str) -> None:
        self._to_tick[seat] = None

    def look_at_schedules(self) -> None:
        self._schedules_are_due = True

    def _run_schedules(self, database: Connections) -> None:
        self._schedules_are_due = False
        self.events.schedule("schedules", _RETRY_FAILED, self.look_at_schedules)  # if this raises
        if (wait := send_due_schedules(database, self.host)) is None:
            self.events.cancel("schedules")
        else:
            self.events.schedule("schedules", wait, self.look_at_schedules)

    def _look_later(self, seat: str, seconds: float) -> None:
        self.events.schedule(("seat", seat), seconds, lambda: self.look_at([seat]))

    def step(self, database: Connections) -> None:
        postponed: dict[str, float] = {}
        batch = _take(self._to_wake)
        actions = self._ask(database, "wake_seats", batch, postponed) if batch else []
        for verb, name, *details in actions:
            if verb == "retry":
                postponed[name] = _RETRY_LOCKED
            elif verb == "error":
                log.error("%s: cannot take the lease: %s", name, details[2])
                postponed[name] = _RETRY_FAILED
            else:
                self._wake(verb, name, *details)
        self._to_tick.update(dict.fromkeys(batch + [action[1] for action in actions]))

        # In a burst, acks go first. Timers are put off only until many seats wait for them.
        if not self._to_wake or len(self._to_tick) > 10 * _BATCH:
            for name, due_in in self._ask(database, "tick_seats", _take(self._to_tick), postponed):
                if due_in is None:
                    self.events.cancel(("seat", name))
                else:
                    self._look_later(name, due_in)
        for name, seconds in postponed.items():
            self._to_tick.pop(name, None)
            self._look_later(name, seconds)
        if self._schedules_are_due:
            self._run_schedules(database)

    def _ask(
        self, database: Connections, function: str, names: list[str], postponed: dict[str, float]
    ) -> list[tuple[Any, ...]]:
        """A seat whose step raises is postponed alone, so that it cannot block the others."""
        try:
            return database.call(function, self.host, self.run, " ".join(names))
        except WakebusError as error:
            if database.connection.closed or isinstance(error, Replaced):
                raise
            if len(names) > 1:
                return [
                    row
                    for name in names
                    for row in self._ask(database, function, [name], postponed)
                ]
            log.error("%s: %s failed: %s", ", ".join(names), function, error)
            postponed.update(dict.fromkeys(names, _RETRY_FAILED))
            return []

    def _wake(
        self,
        verb: str,
        name: str,
        session: int,
        token: str,
        text: str,
        conversation: str | None,
        hidden: bool,
    ) -> None:
        # Commands come only from this host's file, or are built in.
        seat = _CANARY if hidden else self.seats.get(name)
        if verb == "nudge":
            running = self.sessions.running.get(session)
            if seat and running:
                nudge(self.sessions.launcher, name, seat, session, running.note.pid, text)
                log.info("%s: nudged session %d", name, session)
        elif seat and (seat.engine or seat.command or seat.notify):
            folder = ".canaries" if hidden else name
            self.sessions.boot(name, seat, session, token, text, conversation, log_folder=folder)
        else:
            self.sessions.fail(name, session, "its host's wakebus.yaml has no command for it")


def _take(names: dict[str, None]) -> list[str]:
    batch = list(names)[:_BATCH]
    for name in batch:
        del names[name]
    return batch
