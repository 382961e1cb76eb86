"""The board as MCP tools. The rarer actions share one, since each tool costs tokens."""

from typing import Literal

from wakebus.base.text import quoted
from wakebus.client.board import Board
from wakebus.mcp.seat import WHOSE_WORDS, connect, page_of

_LISTED = 50
_VERSIONS = 10
_EXCERPT = 300


def board_get(key: str, offset: int = 0) -> str:
    """Read a shared key."""
    with connect() as bus:
        entry = bus.board.get(key)
    lines = [entry.note]
    if entry.error is not None:
        lines += [f"{key}.error:", quoted(entry.error[:1000])]
    if entry.value is not None:
        part, more = page_of(entry.value, offset)
        lines += [WHOSE_WORDS, quoted(part)]
        if more:
            lines.append(f"It goes on: board_get(key={key!r}, offset={more})")
    return "\n".join(lines)


def board_set(key: str, value: str, if_version: int = -1) -> str:
    """Write a shared key, waking its watchers."""
    with connect() as bus:
        written = bus.board.set(key, value, if_version=None if if_version < 0 else if_version)
    return f"Wrote {key}, now at version {written.version}."


def board(
    action: Literal["list", "watch", "unwatch", "promise", "delete", "history"], key: str = ""
) -> str:
    """watch: be woken by its writes. promise: you will write it. list: by prefix."""
    with connect() as bus:
        match action:
            case "list":
                return _list(bus.board, key)
            case "watch":
                return f"Watching {key}. {bus.board.watch(key).note}"
            case "unwatch":
                return f"{'Stopped' if bus.board.unwatch(key) else 'You were not'} watching {key}."
            case "promise":
                bus.board.promise(key)
                return f"Promised {key}. Write it, or give up by writing {key}.error"
            case "delete":
                return f"Deleted {bus.board.delete(key).key}."
            case "history":
                versions = bus.board.history(key, _VERSIONS)
                return "\n".join([WHOSE_WORDS, *(it.describe(_EXCERPT) for it in versions)])


def _list(shared: Board, prefix: str) -> str:
    items = shared.list(prefix, _LISTED + 1)
    more = ["There are more: give a longer prefix."] * (len(items) > _LISTED)
    return "\n".join([*(f"{it.key}: {it.note}" for it in items[:_LISTED]), *more]) or "No keys."
