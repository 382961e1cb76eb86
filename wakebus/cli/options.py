"""Arguments that many commands share."""

import functools
import json
import re
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from wakebus.base.amounts import Amount
from wakebus.base.durations import parse_duration
from wakebus.base.errors import BadUsage
from wakebus.base.text import read_body
from wakebus.client.bus import Bus

# A body may start with a dash, as a Markdown list does.
TAKES_TEXT = {"ignore_unknown_options": True}
MAIL_ID = click.IntRange(1, 2**63 - 1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def duration_option(name: str, help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def parse(text: str | timedelta) -> timedelta:
        return parse_duration(text) if isinstance(text, str) else text

    return click.option(name, type=parse, metavar="DURATION", help=help)


def parse_amount(text: str) -> Amount:
    try:
        return Amount.parse(text)
    except ValueError as error:
        # In a shell, $20 is a variable, and arrives as 0.
        hint = " In a shell, put single quotes around a $." * text.replace(".", "").isdigit()
        raise ValueError(f"{error}.{hint}") from None


def body_of(text: str) -> str:
    """The argument, or standard input for `-`."""
    if text == "-":
        return read_body(sys.stdin.buffer)
    if re.fullmatch(r"--[a-z-]+(=\S*)?", text) and "--" not in sys.argv:
        raise BadUsage(f"There is no option {text}. To send it as text, put -- before it.")
    return text


def connect_as(seat: str | None) -> Bus:
    """As that human seat, or the one that `cw --as` named."""
    named = seat or click.get_current_context().find_root().params.get("as_seat")
    return Bus.connect(as_seat=named)


def with_bus(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --as, and passes a connected Bus as the first argument."""

    @click.option("--as", "as_seat", metavar="SEAT", help="Act as this human seat.")
    @functools.wraps(command)
    def connected(as_seat: str | None, **arguments: Any) -> None:
        with connect_as(as_seat) as bus:
            command(bus, **arguments)

    return connected


def plain(value: Any) -> Any:
    """Records as JSON's own types."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, Path):
        return str(value)
    return value.isoformat() if isinstance(value, datetime) else value


def echo_json(value: Any) -> None:
    click.echo(json.dumps(plain(value)))
