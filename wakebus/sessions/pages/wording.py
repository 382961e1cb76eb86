"""What a page about mail says. Commands come before long text, which a service may cut."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from wakebus.base.redaction import redact
from wakebus.base.text import quoted
from wakebus.client.approvals import Approval, describe_input
from wakebus.client.needs import NeedRow, as_human, of_approval, of_row, one_line
from wakebus.home.paths import Home
from wakebus.sessions.pages.output import last_output

MOST_ENTRIES = 5
# How much of a message is quoted when it is alone on the page, and when it is not.
ALONE, AMONG_OTHERS = 600, 250


class UnpagedMail(NamedTuple):
    id: int
    kind: str
    sender: str
    body: str
    reply_to: int | None
    item: dict[str, Any] | None


class Entry(NamedTuple):
    title: str
    text: str
    commands: str
    mail: int | None = None  # the message that the link leads to
    output: str = ""


class Wording(NamedTuple):
    reader: str
    home: Home
    secrets: Mapping[str, str]
    width: int

    def of_mail(self, mail: UnpagedMail) -> Entry:
        if mail.item:
            return self._of_item(NeedRow(**mail.item))
        text = one_line(redact(mail.body, self.secrets), self.width)
        show = f"Read it: {as_human(self.reader)} show {mail.id}"
        if mail.kind == "answer":
            text = f"{mail.sender} answered request {mail.reply_to}: {text}"
            return Entry(f"Answer from {mail.sender}", text, show, mail.id)
        if mail.sender != "wakebus":
            text = f"{mail.sender} sent the {mail.kind}: {text}"
        return Entry(f"{mail.kind.capitalize()} from {mail.sender}", text, show, mail.id)

    def _of_item(self, row: NeedRow) -> Entry:
        asked, cause = (redact(text or "", self.secrets) for text in (row.asked, row.cause))
        need = of_row(row._replace(asked=asked, cause=cause), self.width)
        if need.kind == "question":
            return Entry(f"Question from {row.sender}", need.text, f"Answer: {need.action}", row.id)
        output = last_output(self.home, row.seat, row.session) if row.session else ""
        return Entry(
            f"Request {row.id} failed",
            f"{need.text}\n{one_line(need.detail, self.width)}",
            f"Look: {as_human(self.reader)} show {row.id}",
            row.id,
            redact(output, self.secrets) if self.width == ALONE else "",
        )

    def of_approval(self, approval: Approval) -> Entry:
        """A call that is not shown exactly is not offered for approval."""
        need, title = of_approval(approval), f"{approval.seat} needs permission"
        if not need.detail and redact(need.text, self.secrets) == need.text:
            return Entry(title, need.text, f"Run `{need.action}` or `{need.other_actions[0]}`")
        call = one_line(redact("\n".join(describe_input(approval.input)), self.secrets), self.width)
        text = f"{approval.seat} asks to use {one_line(approval.tool)}. In part: {call}"
        return Entry(title, text, f"Read all of approval {approval.id} first: cw approvals")


def page(entries: list[Entry], total: int, dashboard: str | None) -> tuple[str, str]:
    """Its title and its body. `total` counts the mail that it stands for."""
    shown = entries[:MOST_ENTRIES]
    if total == 1 and len(shown) == 1:
        [it] = shown
        link = dashboard and dashboard + (f"mail/{it.mail}" if it.mail else "")
        lines = [it.text, it.commands, link, it.output and quoted(it.output)]
        return it.title, "\n".join(filter(None, lines))
    parts = [f"{it.text}\n{it.commands}" for it in shown]
    more = f"And {total - len(shown):,} more: cw inbox" if total > len(shown) else None
    return f"{max(total, len(shown)):,} messages", "\n\n".join(
        filter(None, [*parts, more, dashboard])
    )
