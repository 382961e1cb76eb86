"""What a person can do from the page. Each action returns a sentence that says what it did."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wakebus.base.amounts import as_amount
from wakebus.base.errors import BadUsage
from wakebus.client import needs
from wakebus.client.bus import Bus
from wakebus.console.dashboard.stories import peek
from wakebus.home.location import Location
from wakebus.sessions.stopping import stop_seats

Id = Annotated[int, Meta(ge=1, le=2**63 - 1)]
SeatName = Annotated[str, Meta(min_length=1, max_length=64)]  # Left out, it means every seat.


class _Action(Struct, tag_field="action", tag=str.lower, forbid_unknown_fields=True):
    def run(self, location: Location) -> str:
        with Bus.connect(location.url) as bus:
            return self.on(bus)

    def on(self, bus: Bus) -> str:
        raise NotImplementedError


class Answer(_Action):
    id: Id
    text: str

    def on(self, bus: Bus) -> str:
        question, _ = peek(bus, self.id)
        with Bus.connect(bus.caller.url, as_seat=question.recipient) as asked:
            sent = asked.reply(self.id, self.text)
        return sent.note or f"Sent your answer to {sent.recipient}."


class Approve(_Action):
    id: Id
    always: bool = False

    def on(self, bus: Bus) -> str:
        bus.approvals.approve(self.id, always=self.always)
        return "Approved, until you revoke it under Seats." if self.always else "Approved once."


class Deny(_Action):
    id: Id
    reason: str = ""

    def on(self, bus: Bus) -> str:
        bus.approvals.deny(self.id, self.reason)
        return "Denied."


class Revoke(_Action):
    id: Id

    def on(self, bus: Bus) -> str:
        bus.approvals.revoke(self.id)
        return f"Revoked grant {self.id}."


class Dismiss(_Action):
    id: Id | None = None
    seat: SeatName | None = None

    def on(self, bus: Bus) -> str:
        count = needs.dismiss(bus, self.id, seat=self.seat)
        return f"Dismissed {count:,}." if count else "There was nothing to dismiss."


class Cancel(_Action):
    id: Id

    def on(self, bus: Bus) -> str:
        others = len(set(bus.cancel(self.id)) - {self.id})
        return f"Cancelled request {self.id}{f', and {others:,} that it led to' * bool(others)}."


class Release(_Action):
    id: Id

    def on(self, bus: Bus) -> str:
        return f"Released request {self.id}." if bus.control.release(self.id) else "It is not held."


class Add(_Action):
    amount: str
    seat: SeatName | None = None
    id: Id | None = None

    def on(self, bus: Bus) -> str:
        amount = as_amount(self.amount)
        bus.spending.add(amount, seat=self.seat, request=self.id)
        return f"Added {amount}."


class Pause(_Action):
    seat: SeatName | None = None

    def on(self, bus: Bus) -> str:
        bus.control.pause(self.seat)
        return f"Paused {self.seat or 'every seat'}. A running session goes on."


class Resume(_Action):
    seat: SeatName | None = None

    def on(self, bus: Bus) -> str:
        bus.control.resume(self.seat)
        return f"Resumed {self.seat or 'every seat'}."


class Stop(_Action):
    seat: SeatName | None = None

    def run(self, location: Location) -> str:
        said: list[str] = []
        stop_seats(location, self.seat, said.append)
        return " ".join([f"Stopped {self.seat or 'every seat'}, until you resume it.", *said])


_DECODER = msgspec.json.Decoder(
    Answer | Approve | Deny | Revoke | Dismiss | Cancel | Release | Add | Pause | Resume | Stop
)


def perform(location: Location, body: bytes) -> str:
    try:
        action: _Action = _DECODER.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadUsage(f"That is not an action: {error}") from None
    return action.run(location)
