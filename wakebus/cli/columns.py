"""Lists as aligned text. It loads no library, as agents run these commands often."""

from collections.abc import Iterable, Sequence

from wakebus.base.durations import spell_duration
from wakebus.cli.colours import coloured
from wakebus.client.history import MailLine

SUMMARY_WIDTH = 70


def columns(rows: Iterable[Sequence[str]], state: int | None = None) -> list[str]:
    """Indented lines. `state` is the column to colour, and one that is all empty is left out."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]

    def line(row: Sequence[str]) -> str:
        last = max(place for place, cell in enumerate(row) if cell)
        cells = [cell.ljust(widths[place]) for place, cell in enumerate(row[:last])] + [row[last]]
        if state is not None and state <= last and cells[state]:
            cells[state] = coloured(cells[state])
        return "  " + "  ".join(filter(None, cells))

    return [line(row) for row in table]


def mail_columns(lines: Sequence[MailLine], levels: Sequence[int] | None = None) -> list[str]:
    """With `levels`, the ids are indented as a tree."""
    rows = (
        (
            "  " * (level - 1) + f"#{line.id}",
            f"{spell_duration(line.age)} ago",
            f"{line.sender} -> {'everyone' if line.recipient == '*' else line.recipient}",
            line.kind + (f" re #{line.reply_to}" if line.reply_to else ""),
            line.state or "",
            "" if line.text is None else f"| {line.summary(SUMMARY_WIDTH)}",
        )
        for line, level in zip(lines, levels or [1] * len(lines), strict=True)
    )
    return columns(rows, state=4)
