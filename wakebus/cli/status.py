"""`cw status`."""

import click

from wakebus.bus import Bus
from wakebus.cli.options import echo_json, json_option, with_bus
from wakebus.text import printable


@click.command()
@json_option
@with_bus
def status(bus: Bus, as_json: bool) -> None:
    """Show the listeners, and what each seat is doing.

    \b
    Example:
      cw status
    """
    listeners, seats = bus.listeners(), bus.team()
    if as_json:
        echo_json({"listeners": listeners, "seats": seats})
        return
    for listener in listeners:
        click.echo(f"Listening on {listener.host}, pid {listener.pid}.")
    if not listeners:
        click.echo("No listener is running, so mail wakes nobody. Run: cw up")
    for seat in seats:
        click.echo(f"{seat.name:20} {seat.state:9} {printable(seat.reason or '')}".rstrip())
