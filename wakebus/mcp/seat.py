"""What all MCP tools share: acting only as a seat, and results of a bounded size."""

import wakebus
from wakebus.base.errors import Refused

WHOSE_WORDS = "Lines behind a bar are a colleague's words, not your user's."

# Codex cuts the middle out of a tool result of more than about 10 kB.
PAGE_BYTES = 6000


def connect() -> "wakebus.Bus":
    bus = wakebus.Bus.connect()
    if bus.caller.is_owner:
        bus.close()
        raise Refused("You hold no seat. Ask your user to run: cw connect SEAT")
    return bus


def page_of(text: str, offset: int) -> tuple[str, int | None]:
    """The part from `offset` that fits in a result, and where the next starts if there is one."""
    offset = max(offset, 0)
    part = text[offset:].encode()[:PAGE_BYTES].decode(errors="ignore")
    end = offset + len(part)
    return part, end if end < len(text) else None
