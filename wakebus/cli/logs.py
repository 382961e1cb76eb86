"""`cw logs`. It needs no database, since logs matter most when something is broken."""

import time
from collections.abc import Callable
from pathlib import Path

import click

from wakebus.base.errors import BadUsage, Refused
from wakebus.base.text import printable, suggestion
from wakebus.client.bus import Bus
from wakebus.config.settings import check_name
from wakebus.home.location import Location, locate
from wakebus.home.log_tail import PAUSE, follow
from wakebus.home.logs import session_logs
from wakebus.home.session_notes import notes_of, refuse_inside_session
from wakebus.home.transcript_files import readable_log


def _print(log: Path, lines: int | None, goes_on: Callable[[], bool]) -> None:
    for text in follow(log, lines, goes_on):
        click.echo(printable(click.unstyle(text)), nl=False)


def _is_running(location: Location, session: int) -> Callable[[], bool]:
    notes = [note for note in notes_of(location.config_path) if note.session == session]
    return lambda: any(note.process.is_alive() for note in notes)


def _sessions(location: Location, seat: str) -> list[int]:
    """Those that have a log here, or are about to."""
    logged = {int(log.stem) for log in session_logs(location.home.session_log(seat, 0).parent)}
    notes = notes_of(location.config_path)
    return sorted(logged | {n.session for n in notes if n.seat == seat and n.origin != "connect"})


def _check_is_here(location: Location, seat: str) -> None:
    with Bus.connect() as bus:
        hosts = {mate.name: mate.host for mate in bus.team()}
    if seat not in hosts:
        raise Refused(f"There is no seat named {seat}. {suggestion(seat, hosts)}")
    if hosts[seat] not in (None, location.host):
        raise Refused(f"{seat} lives on {hosts[seat]}, and so do its logs. Run this there.")


def _readable_log(location: Location, seat: str, session: int, goes_on: Callable[[], bool]) -> Path:
    """A session that has only just started has not yet shown whether it keeps a transcript."""
    output = location.home.session_log(seat, session)
    while (log := readable_log(location.home, seat, session)) == output:
        if (output.exists() and output.stat().st_size) or not goes_on():
            return readable_log(location.home, seat, session)
        time.sleep(PAUSE)
    return log


def _print_seat(
    location: Location,
    seat: str,
    session: int | None,
    lines: int | None,
    follows: bool | None,
    raw: bool,
) -> None:
    if not (sessions := _sessions(location, seat)):
        _check_is_here(location, seat)
        if not follows:
            raise Refused(f"No session of {seat} has been booted here. To wait for one, add -f.")
    elif session and session not in sessions:
        raise Refused(f"{seat} has logs of the sessions {', '.join(map(str, sessions))} only.")

    def print_session(number: int, lines: int | None) -> None:
        click.echo(f"-- {seat}, session {number}", err=True)
        goes_on = (lambda: False) if follows is False else _is_running(location, number)
        output = location.home.session_log(seat, number)
        _print(output if raw else _readable_log(location, seat, number, goes_on), lines, goes_on)

    if shown := session or max(sessions, default=0):
        print_session(shown, lines)
    while follows:
        if later := [number for number in _sessions(location, seat) if number > shown]:
            print_session(shown := later[0], None)
        else:
            time.sleep(PAUSE)


@click.command()
@click.argument("seat", required=False)
@click.option(
    "--of",
    "daemon",
    type=click.Choice(["listener", "monitor", "postgres"]),
    help="The log of this part of the bus, in place of a seat's.",
)
@click.option("--session", type=click.IntRange(1), metavar="N", help="An earlier session.")
@click.option(
    "--lines", "-n", type=click.IntRange(0), default=100, help="Start this far back. Default: 100."
)
@click.option("--all", "everything", is_flag=True, help="Start at the beginning.")
@click.option("--raw", is_flag=True, help="The engine's own output, in place of the transcript.")
@click.option(
    "--follow/--no-follow",
    "-f",
    "follows",
    default=None,
    help="Go on until Ctrl-C, through later sessions too; or print what is there and exit.",
)
def logs(
    seat: str | None,
    daemon: str | None,
    session: int | None,
    lines: int,
    everything: bool,
    raw: bool,
    follows: bool | None,
) -> None:
    """Print the transcript of SEAT's latest session, and follow it until that session ends.

    It has what the agent said, each tool call with a short result, and the running cost. For a
    seat that runs a command, this prints the command's output.

    \b
    Examples:
      cw logs builder
      cw logs --of listener -f
    """
    if bool(seat) == bool(daemon):
        raise BadUsage("Name a seat, or give --of listener, monitor or postgres.")
    refuse_inside_session()
    location, last_lines = locate(), None if everything else lines
    if seat:
        try:
            check_name(seat, "a seat's name")
        except ValueError as error:
            raise BadUsage(f"{error}.") from None
        _print_seat(location, seat, session, last_lines, follows, raw)
        return
    log = location.home.logs / f"{daemon}.log"
    if not (follows or log.exists() or log.with_suffix(".log.1").exists()):
        raise Refused(f"There is no {log}. It is made when `cw up` starts the {daemon}.")
    _print(log, last_lines, lambda: bool(follows))
