"""Mail as text for a person or a model. Only header lines start in the first column."""

from wakebus.base.durations import spell_duration
from wakebus.base.text import quoted
from wakebus.client.records import Mail


def header(mail: Mail) -> str:
    author = "the bus" if mail.sender == "wakebus" else "human" if mail.from_human else "agent"
    parts = [f"#{mail.id} {mail.kind} from {mail.sender} ({author})"]
    if mail.reply_to:
        parts.append(f"about #{mail.reply_to}")
    parts.append(f"{spell_duration(mail.age)} ago")
    if mail.state not in (None, "open"):
        parts.append(str(mail.state))
    if mail.again:
        parts.append("delivered again after an interrupted session: check what is already done")
    return ", ".join(parts)


def render(mail: Mail) -> str:
    return f"{header(mail)}\n{quoted(mail.body)}"


def _urgency(mail: Mail) -> int:
    if mail.state == "open" or mail.kind in ("approval", "failure", "alert"):
        return 0
    return 1 if mail.kind == "answer" else 2


def render_inbox(page: list[Mail]) -> str:
    """What needs action, then answers, then the rest, each oldest first. Acks are folded."""
    acks = [mail for mail in page if mail.kind == "ack"]
    parts = [render(mail) for mail in sorted(page, key=_urgency) if mail.kind != "ack"]
    # An ack may say that its request is deferred or held, so each distinct text is kept.
    requests: dict[str, list[str]] = {}
    for ack in acks:
        requests.setdefault(ack.body, []).append(f"#{ack.reply_to}")
    lines = [
        quoted(f"{text} ({'…, ' * (len(ids) > 5)}{', '.join(ids[-5:])})")
        for text, ids in requests.items()
    ]
    if acks:
        parts.append("\n".join([f"{len(acks):,} ack{'s' * (len(acks) > 1)} from the bus", *lines]))
    return "\n\n".join(parts)
