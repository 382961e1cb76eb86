"""`cw dismiss`."""

import click

from wakebus.base.errors import BadUsage
from wakebus.cli.options import MAIL_ID, with_bus
from wakebus.client import needs
from wakebus.client.bus import Bus


@click.command()
@click.argument("requests", metavar="[ID]...", type=MAIL_ID, nargs=-1)
@click.option("--seat", metavar="SEAT", help="All of this seat's failures, and its crash.")
@click.option("--all", "everything", is_flag=True, help="Every failure and crash.")
@with_bus
def dismiss(bus: Bus, requests: tuple[int, ...], seat: str | None, everything: bool) -> None:
    """Take failed requests off the list of what needs you. They stay in the history.

    \b
    Examples:
      cw dismiss 12
      cw dismiss --all
    """
    if bool(requests) + (seat is not None) + everything != 1:
        raise BadUsage("Give the IDs of failed requests, or --seat SEAT, or --all.")
    with bus.transaction():
        count = sum(needs.dismiss(bus, request, seat=seat) for request in requests or [None])
    click.echo(f"Dismissed {count:,}." if count else "There was nothing to dismiss.")
