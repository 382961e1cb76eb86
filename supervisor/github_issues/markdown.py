"""Puts text into an issue so that it stays text."""

import re

from wakebus.base.redaction import redact

LONGEST_BLOCK = 8000
LONGEST_TITLE = 200


def fence(text: str) -> str:
    """A Markdown code block that the text cannot leave: it mentions nobody and links nothing."""
    text = _shorten(redact(text), LONGEST_BLOCK).replace("<!--", "<! --")
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}text\n{text}\n{ticks}"


def title(text: str) -> str:
    """One line. A title cannot be fenced, so it loses the sign that makes a mention."""
    return _shorten(" ".join(redact(text).split()).replace("@", "(at)"), LONGEST_TITLE)


def _shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
