"""A seat that one step has to itself."""

from typing import Any, Self

from wakebus.client.approvals import Approval
from wakebus.client.records import Teammate
from wakebus.supervisor.checks.rehearsal.trial.bus import Bus
from wakebus.supervisor.checks.rehearsal.trial.puppets import Puppet
from wakebus.supervisor.checks.rehearsal.trial.waiting import has

# The times that say how long a seat has waited. Moving them back is as if time had passed.
_CLOCKS = [
    ("seat", "name", ["clock_stopped_at"]),
    ("agent_org_handoff", "recipient", ["remind_at"]),
    ("session", "seat", ["woken_at", "active_at"]),
    ("wake", "seat", ["at"]),
    ("sent_volume", "seat", ["period"]),
    ("model_call", "seat", ["at"]),
    ("budget", "seat", ["warned_at", "told_at", "exhausted_until"]),
]


class Seat(str):
    """It is its own name, so that it can be passed to the client."""

    _bus: Bus

    @classmethod
    def on(cls, bus: Bus, name: str) -> Self:
        seat = cls(name)
        seat._bus = bus
        return seat

    def send(self, body: str = "please", **options: Any) -> int:
        """The operator's mail to it."""
        return self._bus.operator.handoff(self, body, **options).id

    def booted(self, role: str = "session") -> Puppet:
        return self._bus.puppets.arrivals(self, role).take(f"a boot of {self}")

    def nudged(self) -> Puppet:
        nudge = self._bus.puppets.arrivals(self, "nudge").take(f"a nudge of {self}")
        has(nudge.wake, self)
        nudge.leave()
        return nudge

    def at_work(self, **options: Any) -> tuple[int, Puppet]:
        """A request, and the session that has read it."""
        request = self.send(**options)
        session = self.booted()
        has([mail.id for mail in session.bus.inbox()], request)
        return request, session

    def live(self) -> Puppet:
        """A session with nothing open."""
        request = self.send()
        session = self.booted()
        session.bus.reply(request, "done")
        return session

    def wakes(self) -> list[str]:
        return self._bus.column(
            "SELECT how FROM wakebus.wake WHERE seat = %s ORDER BY number", self
        )

    def final_wakes(self) -> list[str]:
        """Its wakes, once any that is due would have come."""
        self._bus.settle()
        return self.wakes()

    def unread(self) -> list[str]:
        query = "SELECT kind FROM wakebus.agent_org_handoff WHERE recipient = %s AND unread"
        return sorted(self._bus.column(query, self))

    def teammate(self) -> Teammate:
        # Only this seat's row is fetched, since the bus has hundreds.
        return Teammate(*self._bus.sql("SELECT * FROM wakebus.team(NULL) WHERE name = %s", self)[0])

    def state(self) -> str:
        return self.teammate().state

    def alerts(self) -> list[str]:
        return self._bus.alerts(self)

    def pending_approvals(self) -> list[Approval]:
        return [it for it in self._bus.operator.approvals.pending() if it.seat == self]

    def conversation(self) -> str | None:
        query = "SELECT conversation FROM wakebus.seat WHERE name = %s"
        found: list[str | None] = self._bus.column(query, self)
        return found[0]

    def failures(self) -> list[str | None]:
        """What each of its sessions reported."""
        query = "SELECT failure FROM wakebus.session WHERE seat = %s ORDER BY id"
        return self._bus.column(query, self)

    def retry_at(self) -> float | None:
        """In seconds since the epoch."""
        query = "SELECT date_part('epoch', retry_at) FROM wakebus.seat WHERE name = %s"
        return next(iter(self._bus.column(query, self)), None)

    def pass_time(self, minutes: float) -> None:
        """For its reminders, nudges and limits. Returns once the listener has acted on it."""
        self._bus.settle()
        with self._bus.operator.transaction():
            for table, key, columns in _CLOCKS:
                earlier = ", ".join(f"{it} = {it} - interval '{minutes} minutes'" for it in columns)
                self._bus.sql(f"UPDATE wakebus.{table} SET {earlier} WHERE {key} = %s", self)
            self._bus.sql("SELECT wakebus.ring('mail', NULL, %s)", self)
        self._bus.settle()
