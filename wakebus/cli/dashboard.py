"""`cw dashboard`."""

import socket

import click

from wakebus.base.errors import BadUsage, Refused
from wakebus.cli.options import echo_json, json_option
from wakebus.console.dashboard.access import Access
from wakebus.home.location import applied_config
from wakebus.home.session_notes import refuse_inside_session
from wakebus.host.daemons import find_daemon
from wakebus.host.loaded_code import note_loaded_code
lazy from wakebus.console.dashboard.server import serve


def _listen_on(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise Refused(f"Port {port} cannot be used ({cause}). Run: cw dashboard --port 0") from None


def _print_links(access: Access, port: int, is_public: bool, as_json: bool) -> None:
    url = access.link(f"http://127.0.0.1:{port}")
    public_url = access.link(access.public_url) if access.public_url and is_public else None
    if as_json:
        echo_json({"url": url, "public_url": public_url})
    else:
        click.echo("\n".join(filter(None, [url, public_url])))


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="On 127.0.0.1. With 0, any free one. Default: dashboard.port, which is 8642.",
)
@click.option("--rotate", is_flag=True, help="Replace the token, print the new link and exit.")
@click.option("--socket-fd", type=int, hidden=True)
@json_option
def dashboard(port: int | None, rotate: bool, socket_fd: int | None, as_json: bool) -> None:
    """Serve the console, with /metrics and /healthz, until Ctrl-C.

    It prints a link with a token, which lets a browser read mail and act. If `cw up` is already
    running the dashboard, it prints the link and exits.

    \b
    Examples:
      cw dashboard --port 9000
      cw dashboard --rotate
    """
    refuse_inside_session()
    config, location = applied_config()
    access = Access(location, config.dashboard.url)
    port = config.dashboard.port if port is None else port
    is_usual_port = port == config.dashboard.port
    if socket_fd is not None:
        listening = socket.socket(fileno=socket_fd)  # No link is printed: its output is a log.
    elif rotate or (is_usual_port and find_daemon(location.home, "dashboard")):
        if not port:
            raise BadUsage("--rotate serves nothing, so it cannot choose a port. Leave out --port.")
        if rotate:
            access.rotate()
        _print_links(access, port, is_usual_port, as_json)
        return
    else:
        listening = _listen_on(port)
        _print_links(access, listening.getsockname()[1], is_usual_port, as_json)

    note_loaded_code(location.home, "dashboard")
    serve(access, listening)
