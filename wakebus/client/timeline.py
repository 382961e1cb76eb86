"""What became of a message, in order."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from wakebus.base.durations import spell_duration
from wakebus.client.approvals import Approval
from wakebus.client.history import MailLine
from wakebus.client.records import Event, Mail


class Step(NamedTuple):
    after: float  # seconds since the message was sent
    event: str
    reply: MailLine | None
    note: str = ""

    @property
    def delay(self) -> str:
        return f"+{spell_duration(self.after)}"


def timeline(
    mail: Mail,
    events: Iterable[Event],
    replies: Iterable[MailLine],
    approvals: Iterable[Approval] = (),
) -> list[Step]:
    """The events with their notices, replies such as progress, and permissions asked and given."""

    def after(moment: datetime) -> float:
        return (moment - mail.sent_at).total_seconds()

    unclaimed = {reply.id: reply for reply in replies}
    steps = [Step(after(it.at), it.event, unclaimed.pop(it.mail or 0, None)) for it in events]
    steps += [
        Step(after(it.sent_at), it.kind, it)
        for it in unclaimed.values()
        if it.kind not in ("reminder", "approval")
    ]
    for it in approvals:
        call = f"{it.seat}'s use of {it.tool} (approval {it.id})"
        steps.append(Step(after(it.asked_at), "asked", None, f"about {call}"))
        if it.decided_at:
            decision = "denied" if it.state == "denied" else "approved"
            steps.append(Step(after(it.decided_at), decision, None, f"by {it.decided_by}: {call}"))
    return sorted(steps, key=lambda step: step.after)
