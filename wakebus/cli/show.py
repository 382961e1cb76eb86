"""`cw show`."""

import click

from wakebus.bus import Bus
from wakebus.cli.options import MAIL_ID, echo_json, json_option, with_bus
from wakebus.config.duration import spell_duration
from wakebus.rendering import render


@click.command()
@click.argument("mail_id", metavar="ID", type=MAIL_ID)
@json_option
@with_bus
def show(bus: Bus, mail_id: int, as_json: bool) -> None:
    """Show the message ID and what became of it. If it is yours, that marks it read.

    \b
    Example:
      cw show 12
    """
    mail, events = bus.show(mail_id)
    if as_json:
        echo_json(mail._asdict() | {"events": events})
        return
    click.echo(render(mail))
    for event in events:
        delay = spell_duration((event.at - mail.sent_at).total_seconds())
        click.echo(f"  +{delay:>6}  {event.event}" + (f" (#{event.mail})" if event.mail else ""))
