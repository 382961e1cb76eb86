"""`cw up` and `cw down`."""

import click

from wakebus.cli.progress import progress
from wakebus.home.location import load_config, locate
from wakebus.host import lifecycle


def _say(line: str) -> None:
    print(line, flush=True)  # through sys.stdout, which the spinner keeps clear of itself


@click.command()
@click.option("--no-monitor", is_flag=True, help="Do not start the supervisor.")
@click.option("--restart", is_flag=True, help="Restart the listener. Sessions go on.")
def up(no_monitor: bool, restart: bool) -> None:
    """Start the bus in the background, or apply a changed wakebus.yaml to a running one.

    It returns once mail would wake a seat.

    \b
    Example:
      cw up
    """
    lifecycle.refuse_inside_session()
    config, location = load_config()
    with progress("Starting"):
        lifecycle.up(config, location, _say, monitor=not no_monitor, restart=restart)


@click.command()
@click.option("--drain", is_flag=True, help="Boot nothing new, and let running sessions finish.")
def down(drain: bool) -> None:
    """Stop the bus on this host, and end the sessions that it booted.

    Their requests go on at the next `cw up`.

    \b
    Example:
      cw down --drain
    """
    from wakebus.supervisor.silence import announce_stop

    lifecycle.refuse_inside_session()
    with progress("Stopping"):
        lifecycle.down(locate(), _say, drain=drain, announce_stop=announce_stop)
