"""`cw usage`: a command seat reports a model call, and learns whether it may go on."""

from decimal import Decimal

import click

from wakebus.base.errors import Refused
from wakebus.client.bus import Bus
from wakebus.engines.events import Usage
from wakebus.engines.prices import priced
from wakebus.home.location import applied_config

COUNT = click.IntRange(0, 10**12)


@click.command()
@click.argument("model")
@click.option("--input", "fresh", type=COUNT, default=0, metavar="N", help="Uncached input tokens.")
@click.option("--output", type=COUNT, default=0, metavar="N", help="Output tokens, with reasoning.")
@click.option("--cache-read", type=COUNT, default=0, metavar="N", help="Input read from a cache.")
@click.option("--cache-write", type=COUNT, default=0, metavar="N", help="Input written to a cache.")
@click.option(
    "--usd",
    type=click.FloatRange(0, 10**6),
    metavar="N",
    help="What it cost. Default: MODEL's list price.",
)
@click.option("--key", help="A call with a key that is on record is not counted again.")
def usage(
    model: str,
    fresh: int,
    output: int,
    cache_read: int,
    cache_write: int,
    usd: float | None,
    key: str | None,
) -> None:
    """Record one model call of this session, so that it counts against the budgets.

    If a budget is now used up, or the work was cancelled, it says so and exits 1, and the session
    is ended. The call is recorded either way.

    \b
    Example:
      cw usage claude-sonnet-4-5 --input 1200 --output 300
    """
    used = Usage(model, fresh, cache_read, cache_write, output)
    call = priced(used, applied_config()[0].prices, key)
    if usd is not None:
        call = call._replace(usd=Decimal(str(usd)), price_known=True)
    with Bus.connect() as bus:
        ruling = bus.session.record_calls([call])
    if ruling.halt:
        raise Refused(ruling.halt)
