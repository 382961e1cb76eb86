"""`cw history` and `cw sent`."""

from collections.abc import Callable
from typing import Any

import click

from wakebus.base.errors import BadUsage
from wakebus.cli.columns import mail_columns
from wakebus.cli.options import MAIL_ID, duration_option, echo_json, json_option, with_bus
from wakebus.cli.progress import progress
from wakebus.client.bus import Bus
from wakebus.client.history import KINDS, LONGEST_SEARCH, STATES, search


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        [
            click.argument("text", required=False),
            click.option("--to", "recipient", metavar="SEAT", help="Only mail to this seat."),
            click.option(
                "--kind",
                type=click.Choice(KINDS),
                metavar="KIND",
                help="Only this kind, such as request, answer, failure or ack.",
            ),
            click.option("--state", type=click.Choice(STATES), help="Only requests in this state."),
            duration_option("--since", "Only mail that is no older than this."),
            click.option("--before", type=MAIL_ID, metavar="ID", help="Only mail before this."),
            click.option(
                "--limit", "-n", type=click.IntRange(1, 10_000), default=20, show_default=True
            ),
            json_option,
        ]
    ):
        command = option(command)
    return command


def _list(bus: Bus, text: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    if text and len(text) > LONGEST_SEARCH:
        raise BadUsage(f"Search for at most {LONGEST_SEARCH} characters.")
    with progress("Searching") as tell, bus.caller.connection.unhurried():
        found = search(
            bus.caller,
            text,
            limit=limit + 1,
            on_step=lambda at: tell(f"Searching #{at}"),
            **filters,
        )
    page = found[-limit:]
    if as_json:
        echo_json(page)
    else:
        click.echo("\n".join(mail_columns(page)) or "No mail matches.")
    if len(found) > limit:
        click.echo(f"There is more. For older mail, add: --before {page[0].id}", err=True)


@click.command()
@click.option("--from", "sender", metavar="SEAT", help="Only mail from this seat.")
@_filters
@with_bus
def history(bus: Bus, **arguments: Any) -> None:
    """List the newest mail, or that which holds TEXT in any case. It marks nothing read.

    An operator sees all mail, and a seat what it sent or was sent.

    \b
    Examples:
      cw history "migration" --since 24h
      cw history --to builder --state failed
    """
    _list(bus, **arguments)


@click.command()
@_filters
@with_bus
def sent(bus: Bus, **arguments: Any) -> None:
    """List the newest mail that you sent, or that which holds TEXT, with what became of it.

    \b
    Example:
      cw sent --state open
    """
    _list(bus, sender=bus.seat, **arguments)
