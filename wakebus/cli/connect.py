"""`cw connect` and `cw disconnect`."""

import os
import sys

import click
import psutil

from wakebus import engines
from wakebus.base.errors import BadUsage
from wakebus.cli.options import with_bus
from wakebus.client.bus import Bus
from wakebus.engines.attach import attach
from wakebus.home.location import applied_config
from wakebus.home.session_notes import note_above
from wakebus.sessions.connecting import (
    Lease,
    agent_above,
    engine_crashed,
    make_launcher,
    run_in_foreground,
    seat_settings,
)


@click.command()
@click.argument("seat_name", metavar="SEAT")
@click.argument("command", nargs=-1)
@click.option(
    "--pid",
    type=click.IntRange(2, 2**31 - 1),
    help="Give the seat to this running process, and all below it.",
)
def connect(seat_name: str, command: tuple[str, ...], pid: int | None) -> None:
    """Take SEAT yourself, so that the listener boots no session for it.

    With a COMMAND, that runs as the seat. On an engine's seat in a terminal, the engine opens.
    Otherwise the shell or agent that you typed this in becomes the seat, until it exits or runs
    `cw disconnect`.

    \b
    Examples:
      cw connect builder
      cw connect tester -- ./debug-agent.sh
    """
    if command and pid:
        raise BadUsage("Give a command or --pid, not both.")
    with Bus.connect() as bus:
        config, location = applied_config()
        seat = seat_settings(config, seat_name)
        if not command and bus.seat == seat_name and bus.session.id:
            click.echo(f"You are {seat_name} already.")
            return
        launcher = make_launcher(bus, config, location)

        if command:
            lease = Lease(bus, location, seat_name, seat, os.getpid())
            sys.exit(run_in_foreground(bus, lease, launcher, list(command), None))
        agent = None if pid else agent_above(engines.names())
        if seat.engine and not (pid or agent) and sys.stdin.isatty():
            lease = Lease(bus, location, seat_name, seat, os.getpid())
            argv = [*engines.runner_command(), "--interactive"]
            folder = launcher.folder(seat)
            sys.exit(run_in_foreground(bus, lease, launcher, argv, folder, engine_crashed))

        try:
            holder = agent or psutil.Process(pid or os.getppid())
        except psutil.Error, ValueError:
            raise BadUsage(f"There is no process {pid}.") from None
        if holder.pid == 1 and holder.pid != os.getppid():
            raise BadUsage(
                f"No shell or agent is above this. Run: cw connect {seat_name} -- COMMAND"
            )
        lease = Lease(bus, location, seat_name, seat, holder.pid)
        wakeable = bool(seat.engine) and lease.attach_to_agent(attach)
    click.echo(
        f"{holder.name()} (pid {holder.pid}) is now {seat_name}. "
        "Read its mail with `cw inbox`, and leave with `cw disconnect`."
    )
    if seat.engine and not wakeable:
        click.echo(
            "Mail cannot wake it while it is idle. For that, run this command in a terminal "
            "of its own, where it opens the engine."
        )


@click.command()
@with_bus
def disconnect(bus: Bus) -> None:
    """Leave the seat that `cw connect` gave to this shell or agent.

    \b
    Example:
      cw disconnect
    """
    bus.session.disconnect()
    if note := note_above():
        note.remove()
    click.echo(f"You have left {bus.seat}.")
