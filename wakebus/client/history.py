"""Listing and searching past mail, and following what a request led to. None of it is a receipt."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from wakebus.base.text import printable
from wakebus.client.caller import Caller

# How many ids one query looks through, so that no search holds a snapshot for long.
STEP = 100_000
MOST_CONSEQUENCES = 200

# What a search may ask for.
KINDS = [
    *("request", "decision", "report", "announcement", "answer", "progress", "ack", "reminder"),
    *("failure", "timer", "alert", "board", "approval"),
]
STATES = ["open", "held", "answered", "failed", "cancelled"]
LONGEST_SEARCH = 200


class MailLine(NamedTuple):
    """A message in a list."""

    id: int
    kind: str
    sender: str
    recipient: str
    reply_to: int | None
    sent_at: datetime
    age: float
    # Of a request: sent, acked, read, reminded or held while it is open, and then its outcome.
    state: str | None
    text: str | None  # up to 200 characters, or None if it is another seat's mail

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)._replace(sent_at=datetime.fromisoformat(fields["sent_at"]))

    def summary(self, width: int = 200) -> str:
        """The text as one line that is safe in a terminal."""
        line = " ".join(printable(self.text or "").split())
        return line if len(line) <= width else line[: width - 1] + "…"


class Consequence(NamedTuple):
    level: int  # 1 for a request that it led to directly
    cause: int
    request: MailLine


def consequences(caller: Caller, mail_id: int) -> tuple[list[MailLine], list[Consequence]]:
    """The replies to a message, and the requests that it led to, each after its cause."""
    children: dict[int | None, list[MailLine]] = {}
    for parent, line in caller.call("mail_consequences", mail_id, MOST_CONSEQUENCES):
        children.setdefault(parent, []).append(MailLine.from_json(line))

    def below(cause: int, level: int) -> list[Consequence]:
        return [
            found
            for request in children.get(cause, [])
            for found in (Consequence(level, cause, request), *below(request.id, level + 1))
        ]

    return children.get(None, []), below(mail_id, 1)


def _in_any_case(text: str) -> str:
    """A regular expression for the text itself. Postgres may know the cases of ASCII only."""

    def pattern(character: str) -> str:
        cases = {case for case in (character, character.lower(), character.upper()) if not case[1:]}
        return f"[{''.join(sorted(cases))}]" if len(cases) > 1 else re.escape(character)

    return "".join(map(pattern, text))


def search(
    caller: Caller,
    text: str | None = None,
    *,
    sender: str | None = None,
    recipient: str | None = None,
    kind: str | None = None,
    state: str | None = None,
    since: timedelta | None = None,
    before: int | None = None,
    limit: int = 20,
    on_step: Callable[[int], object] = lambda _: None,
) -> list[MailLine]:
    """The newest matches, oldest first. Acks are left out, unless `kind` asks for them."""
    filters = _in_any_case(text) if text else None, sender, recipient, kind, state, since
    found: list[MailLine] = []
    first = before or 2**63 - 1
    while len(found) < limit and (newest := caller.call("mail_before", first)):
        [(last, age)] = newest
        first = last - STEP + 1
        on_step(last)
        rows = caller.call("search_mail", first, last, limit - len(found), *filters)
        found += (MailLine(*row) for row in rows)
        if since is not None and age > since:
            break
    return found[::-1]
