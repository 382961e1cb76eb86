"""Writes docs/commands.md from the commands themselves: python -m tests.command_reference"""

from pathlib import Path

import click

from rfcgate.cli import main as rfcgate
from wakebus.cli import cw

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"

INTRODUCTION = """\
# Commands

Each command's `--help` explains its options, and has an example. `-` in place of TEXT reads
standard input. Commands that act on the bus also take `--as SEAT`, to act as a human seat.

| Exit status | Meaning |
|---|---|
| 0 | done |
| 1 | refused, failed or unhealthy |
| 2 | wrong usage or config |
| 3 | timed out |
| 4 | something that it needs is unreachable |
"""


def rows(command, words):
    context = click.Context(command)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from rows(command.get_command(context, name), [*words, name])
        if not command.invoke_without_command:
            return
    arguments = [
        it.make_metavar(context) for it in command.params if isinstance(it, click.Argument)
    ]
    options = [
        f"`{it.opts[0]}`"
        for it in command.params
        if isinstance(it, click.Option) and not it.hidden and it.opts != ["--as"]
    ]
    usage = " ".join([*words, *arguments]).replace("|", "\\|")
    yield f"| `{usage}` | {command.get_short_help_str(200)} | {' '.join(options)} |"


def reference():
    lines = [INTRODUCTION]
    for name, command in (("cw", cw), ("rfcgate", rfcgate)):
        lines += [f"## {name}\n", "| Command | Does | Options |", "|---|---|---|"]
        lines += [*rows(command, [name]), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(reference())
