"""The end of a failed session's output, for a page and for the list of what needs a person."""

import os
import re

from wakebus.base.redaction import redact
from wakebus.client.needs import LINE_CHARACTERS
from wakebus.home.paths import Home
from wakebus.home.transcript_files import readable_log

LINES = 5
_BYTES = 16384
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def last_output(home: Home, seat: str, session: int) -> str:
    """Empty if the session ran on another host, or its log has been pruned."""
    try:
        with readable_log(home, seat, session).open("rb") as log:
            start = log.seek(max(log.seek(0, os.SEEK_END) - _BYTES, 0))
            if start:
                log.readline()  # A part of a line could hold a part of a secret.
            text = log.read(_BYTES).decode(errors="replace")
    except OSError:
        return ""
    lines = [line.rstrip() for line in redact(_COLOUR.sub("", text)).split("\n") if line.strip()]
    return "\n".join(
        line if len(line) <= LINE_CHARACTERS else line[: LINE_CHARACTERS - 1] + "…"
        for line in lines[-LINES:]
    )
