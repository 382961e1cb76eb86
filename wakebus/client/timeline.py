"""What became of a message, in order."""

from collections.abc import Iterable
from typing import NamedTuple

from wakebus.base.durations import spell_duration
from wakebus.client.history import MailLine
from wakebus.client.records import Event, Mail


class Step(NamedTuple):
    after: float  # seconds since the message was sent
    event: str
    reply: MailLine | None

    @property
    def delay(self) -> str:
        return f"+{spell_duration(self.after)}"


def timeline(mail: Mail, events: Iterable[Event], replies: Iterable[MailLine]) -> list[Step]:
    """The events with their notices, and the replies that are no event, such as progress."""
    unclaimed = {reply.id: reply for reply in replies}
    steps = [(event.at, event.event, unclaimed.pop(event.mail or 0, None)) for event in events]
    steps += [(it.sent_at, it.kind, it) for it in unclaimed.values() if it.kind != "reminder"]
    return [
        Step((at - mail.sent_at).total_seconds(), event, reply)
        for at, event, reply in sorted(steps, key=lambda step: step[0])
    ]
