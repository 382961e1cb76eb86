"""Making error text safe to publish."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from wakebus.config.duration import spell_duration
from wakebus.text import printable

HIDDEN = "[hidden]"
LONGEST_BLOCK = 8000
LONGEST_TITLE = 200

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|PASSWD|API_?KEY|DATABASE_URL", re.IGNORECASE)
_SHORTEST_SECRET = 6

# What the first group matches is kept.
_SECRET_SHAPES = [
    re.compile(shape, re.IGNORECASE | re.MULTILINE | re.DOTALL)
    for shape in (
        r"()postgres(?:ql)?(?:\+\w+)?://\S+",
        r"(://)[^/\s]+(?=@)",
        r"()\b(?:gh[pousr]_|github_pat_|cw[st]_|sk-)[\w-]{16,}",
        r"(\bbearer\s+|\bauthorization:\s*\w+\s+)\S+",
        r"((?:password|token|secret)\s*=\s*)(?:'(?:\\.|[^'\\])*'|\S+)",
        # Postgres quotes the offending row or value, which may be mail and may span lines.
        r"(^(?:DETAIL|CONTEXT|QUERY): |Failing row contains ).*",
        r'(invalid input \w+ for [^:\n]+: )".*',
    )
]


def redact(text: str, environ: Mapping[str, str] = os.environ) -> str:
    """Remove secrets, quoted rows, and whatever could drive a terminal."""
    secrets = [value for name, value in environ.items() if _SECRET_NAME.search(name)]
    text = printable(text.encode(errors="replace").decode())
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    for shape in _SECRET_SHAPES:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text


def fence(text: str) -> str:
    """A Markdown code block that the text cannot leave: it mentions nobody and links nothing."""
    text = _shorten(redact(text), LONGEST_BLOCK).replace("<!--", "<! --")
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}text\n{text}\n{ticks}"


def title(text: str) -> str:
    """One line. A title cannot be fenced, so it loses the sign that makes a mention."""
    return _shorten(" ".join(redact(text).split()).replace("@", "(at)"), LONGEST_TITLE)


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def duration(length: timedelta) -> str:
    return spell_duration(length.total_seconds())


def _shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
