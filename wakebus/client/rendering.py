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
