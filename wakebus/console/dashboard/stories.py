"""All that is known about one message. Reading it here marks nothing read."""

from datetime import datetime
from typing import NamedTuple

from wakebus.base.errors import Refused
from wakebus.client.bus import Bus
from wakebus.client.history import MailLine
from wakebus.client.records import Event, Mail
from wakebus.client.spending import Usage
from wakebus.client.tasks import TaskTree, task_tree
from wakebus.client.timeline import Step, timeline


class Story(NamedTuple):
    mail: Mail
    causes: list[MailLine]
    outcome: Mail | None  # its answer, or the notice of its failure
    steps: list[Step]
    tree: TaskTree
    usage: Usage

    @property
    def ids(self) -> set[int]:
        """The message, and the requests that it led to."""
        return {self.mail.id, *(branch.request.id for branch in self.tree.branches)}


def peek(bus: Bus, mail_id: int) -> tuple[Mail, list[Event]]:
    if not (rows := bus.caller.call("peek_mail", mail_id)):
        raise Refused(f"There is no mail {mail_id}.")
    [(*fields, events)] = rows
    return Mail(*fields), [
        Event(it["event"], datetime.fromisoformat(it["at"]), it["mail"]) for it in events
    ]


def read_story(bus: Bus, mail_id: int) -> Story:
    mail, events = peek(bus, mail_id)
    tree = task_tree(bus, mail_id)
    approvals = bus.approvals.of_requests([mail_id, *(it.request.id for it in tree.branches)])
    endings = [reply.id for reply in tree.replies if reply.kind in ("answer", "failure")]
    return Story(
        mail,
        [MailLine.from_json(line) for (line,) in bus.caller.call("causes_of_mail", mail_id)],
        peek(bus, endings[-1])[0] if endings else None,
        timeline(mail, events, tree.replies, approvals),
        tree,
        bus.spending.of_request(mail_id),
    )
