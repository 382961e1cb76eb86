"""What the subcommands share: opening the repository, and printing safely."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
lazy import json
lazy import time

import click
lazy import msgspec

lazy from rfcgate.git.repository import Repository
lazy from rfcgate.rules.gate import Gate

_COLOURS = {
    "red": ("Refused:", "Overdue:", "FAIL", "rfcgate:"),
    "yellow": ("Hotfix:", "Open:", "Drafted:", "Note:", "The gate is not armed"),
    "green": ("Approved", "Settled:", "Passed:", "ok "),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
KEY_FILE = click.Path(dir_okay=False, path_type=Path)
key_option = click.option("--key", type=KEY_FILE, help="Default: the key that `enroll` made.")
agent_option = click.option("--agent", is_flag=True, help="Sign through ssh-agent.")
trust_root_option = click.option(
    "--trust-root",
    "trust_roots",
    multiple=True,
    metavar="DIGEST",
    help="Accept this policy without an RFC, after a role has lost its last key.",
)


class RfcName(NamedTuple):
    number: int
    file_name: str | None
    """If it was given as a path, which tells apart two RFCs with one number."""


def _rfc_name(text: str) -> RfcName:
    match = re.fullmatch(r"(?:.*/)?((?:rfc[- ]?)?#?([0-9]{1,9})(?:[\W_].*)?)", text.strip(), re.I)
    if not match:
        raise ValueError(f"{text!r} is not an RFC's number, such as 7 or RFC-0007.")
    return RfcName(int(match[2]), match[1] if match[1].endswith(".md") else None)


rfc_argument = click.argument("rfc", type=_rfc_name, metavar="NUMBER")


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def open_gate(trust_roots: Sequence[str] = ()) -> Gate:
    repository = click.get_current_context().with_resource(Repository())
    return Gate(repository, time.time(), trust_roots)


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines that may quote a commit or an RFC, which must not drive the terminal."""
    for line in lines:
        if not line.isprintable():
            line = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
        colour = next((name for name, starts in _COLOURS.items() if line.startswith(starts)), None)
        click.secho(line, fg=colour, err=err)


def say_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def finish(ok: bool) -> None:
    click.get_current_context().exit(0 if ok else 1)
