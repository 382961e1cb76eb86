"""`cw dashboard`."""

from contextlib import suppress

import click

from wakebus.base.errors import Refused
from wakebus.cli.options import echo_json, json_option
from wakebus.console.dashboard.server import Dashboard
from wakebus.console.dashboard.snapshot import Snapshots
from wakebus.home.location import locate
from wakebus.host.lifecycle import refuse_inside_session


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    metavar="N",
    help="On 127.0.0.1. With 0, any free one. Default: 8642.",
)
@json_option
def dashboard(port: int, as_json: bool) -> None:
    """Serve a read-only status page, /metrics and /healthz, until Ctrl-C.

    It prints the page's URL. Mail is shown only with the token in it.

    \b
    Example:
      cw dashboard --port 9000
    """
    refuse_inside_session()
    snapshots = Snapshots(locate())
    try:
        server = Dashboard(snapshots, port)
    except OSError as error:
        raise Refused(
            f"Port {port} cannot be used ({error.strerror}). Run: cw dashboard --port 0"
        ) from None
    with server, suppress(KeyboardInterrupt):
        if as_json:
            echo_json({"url": server.url})
        else:
            click.echo(server.url)
        server.serve_forever()
