"""Checking users' text on its way in, and making it safe to show on its way out."""

import re
from collections.abc import Iterable
from typing import BinaryIO
lazy from difflib import get_close_matches

from wakebus.base.errors import Refused

BODY_LIMIT = 1 << 20

# Control characters but tab and newline, line separators, and marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Letters and symbols that count as printable, and show nothing.
_BLANK = "\u034f\u115f\u1160\u2800\u3164\uffa0"


def checked_body(body: str | bytes, what: str = "The body") -> str:
    """Refuses what Postgres could not store whole, before any of it is sent."""
    data = body.encode(errors="surrogatepass") if isinstance(body, str) else body
    if len(data) > BODY_LIMIT:
        raise Refused(f"{what} is over the limit of 1 MiB. Save it in a file and send the path.")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise Refused(f"{what} is not UTF-8 text (at byte {error.start}).") from None
    if "\0" in text:
        raise Refused(f"{what} holds a NUL byte, so it is not text. Send a file's path instead.")
    return text


def read_body(stream: BinaryIO, what: str = "The body") -> str:
    """Reads no further than the limit, so an endless stream is refused at once."""
    return checked_body(stream.read(BODY_LIMIT + 1), what)


def printable(text: str) -> str:
    """Spells out whatever could drive a terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def unmistakable(text: str) -> str:
    """One line, with every character spelled out that is invisible or is not a plain space."""
    shown = "".join(c if c.isprintable() and c not in _BLANK else ascii(c)[1:-1] for c in text)
    # A long run of spaces could push what follows out of sight.
    return re.sub(" {41,}", lambda run: f" [{len(run[0])} spaces] ", shown)


def quoted(text: str) -> str:
    """Marks every line, so that none can pass for another message's header."""
    return "\n".join(f"  | {line}" for line in printable(text).removesuffix("\n").split("\n"))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The nearest choices to a mistyped word, as a sentence."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), by_lowercase):
        return f"Did you mean {' or '.join(by_lowercase[match] for match in near)}?"
    names = sorted(by_lowercase.values())
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
