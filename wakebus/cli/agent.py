"""The commands that an agent's program calls."""

import json

import click

import wakebus
lazy from wakebus.mcp.server import introduction_from_bus
lazy from wakebus.mcp.stdio import serve


@click.command(epilog="Example:\n\n\b\n  claude mcp add wakebus -- cw mcp")
def mcp() -> None:
    """Serve the bus's tools to an agent, over MCP on stdin and stdout.

    A seat with an `engine` gets this by itself. The tools work only inside a session.
    """
    serve(0, 1, introduction_from_bus())


@click.group(epilog="Example:\n\n\b\n  cw hook stop")
def hook() -> None:
    """Commands for an agent's own hook settings."""


@hook.command(
    epilog="Example, in the hook settings of claude or codex:\n\n\b\n"
    '  {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "cw hook stop"}]}]}}'
)
def stop() -> None:
    """Give the agent one more turn if it has unread mail to act on.

    It marks nothing read. Outside a session, or when the bus is down, it lets the agent stop.
    """
    try:
        with wakebus.Bus.connect() as bus:
            wake_text = bus.session.end_turn()
    except Exception as error:  # An engine takes exit status 2 as an order to go on.
        click.echo(f"wakebus did not check for mail: {error}", err=True)
        return
    if wake_text:
        click.echo(json.dumps({"decision": "block", "reason": wake_text}))
