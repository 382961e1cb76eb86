"""What an operator does to seats."""

import click

from wakebus.base.errors import BadUsage
from wakebus.cli.options import MAIL_ID, echo_json, json_option, with_bus
from wakebus.client.bus import Bus
from wakebus.config import find_config
from wakebus.config.settings import check_name
from wakebus.home.location import locate
from wakebus.home.session_notes import refuse_inside_session
from wakebus.sessions.stopping import stop_seats

seat_argument = click.argument("seat", required=False)
all_option = click.option("--all", "every", is_flag=True, help="Every agent's seat, on every host.")


def _chosen(seat: str | None, every: bool) -> str | None:
    if (seat is None) != every:
        raise BadUsage("Name one seat, or give --all.")
    return seat


def _listed(names: list[str]) -> str:
    return f"{len(names)} seats" if len(names) > 10 or not names else ", ".join(names)


@click.command()
@seat_argument
@all_option
@with_bus
def pause(bus: Bus, seat: str | None, every: bool) -> None:
    """Stop waking SEAT. Its mail is kept, and a running session goes on.

    \b
    Example:
      cw pause builder
    """
    click.echo(f"Paused {_listed(bus.control.pause(_chosen(seat, every)))}.")


@click.command()
@seat_argument
@all_option
@with_bus
def resume(bus: Bus, seat: str | None, every: bool) -> None:
    """Wake a paused, stopped or parked SEAT again.

    \b
    Example:
      cw resume builder
    """
    click.echo(f"Resumed {_listed(bus.control.resume(_chosen(seat, every)))}.")


@click.command()
@seat_argument
@all_option
def stop(seat: str | None, every: bool) -> None:
    """The emergency brake: pause SEAT, revoke its tokens and end its processes.

    That includes what its earlier sessions left running.
    The requests that it had read fail. Its unread mail waits for `cw resume`.

    \b
    Example:
      cw stop --all
    """
    seat = _chosen(seat, every)
    refuse_inside_session()
    stopped = stop_seats(locate() if find_config() else None, seat, click.echo)
    click.echo(f"Stopped {_listed(stopped)}. To go on, run: cw resume {seat or '--all'}")


@click.command()
@click.argument("mail_id", metavar="[ID]", type=MAIL_ID, required=False)
@with_bus
def release(bus: Bus, mail_id: int | None) -> None:
    """Let the request ID, or every request that the nesting cap held, go on.

    \b
    Example:
      cw release 41
    """
    released = bus.control.release(mail_id)
    click.echo(f"Released {', '.join(map(str, released))}." if released else "Nothing is held.")


@click.command()
@click.argument("seat")
@with_bus
def reset(bus: Bus, seat: str) -> None:
    """Start SEAT's next session in a fresh conversation.

    \b
    Example:
      cw reset builder
    """
    bus.control.reset(seat)
    click.echo(f"{seat} will start a fresh conversation.")


@click.command()
@click.argument("seat")
@click.argument("host")
@click.option("--new-host", is_flag=True, help="Accept a HOST that has never run a listener.")
@with_bus
def move(bus: Bus, seat: str, host: str, new_host: bool) -> None:
    """Give SEAT to HOST. Its session loses its token, and its mail waits for `cw up` on HOST.

    \b
    Example:
      cw move builder build-box
    """
    try:
        check_name(host, "a host's name")
    except ValueError as error:
        raise BadUsage(f"{error}.") from None
    is_this_host = bool(find_config()) and host == locate().host
    bus.control.move(seat, host, new_host=new_host or is_this_host)
    click.echo(f"{seat} now lives on {host}. Move it in the wakebus.yaml files, then run: cw up")


@click.group()
def host() -> None:
    """Look after the machines of a bus.

    \b
    Example:
      cw host retire old-laptop
    """


@host.command()
@click.argument("name")
@with_bus
def retire(bus: Bus, name: str) -> None:
    """Forget the host NAME, which is gone for good. Seats that are still on it are retired.

    \b
    Example:
      cw host retire old-laptop
    """
    seats = bus.control.retire_host(name)
    click.echo(f"Retired the host {name}{f', with {_listed(seats)}' if seats else ''}.")


@click.group()
def token() -> None:
    """Let a script outside any session act as a seat.

    \b
    Example:
      CW_TOKEN=$(cw token create ci) ./script.sh
    """


@token.command()
@click.argument("seat")
@with_bus
def create(bus: Bus, seat: str) -> None:
    """Print a new token for SEAT. It is stored hashed, so it is shown only now.

    \b
    Example:
      cw token create ci
    """
    click.echo(bus.control.create_token(seat))


@token.command("list")
@json_option
@with_bus
def list_tokens(bus: Bus, as_json: bool) -> None:
    """List the tokens that hold.

    \b
    Example:
      cw token list
    """
    tokens = bus.control.tokens()
    if as_json:
        echo_json(tokens)
    else:
        lines = (f"{t.id:4} {t.seat}, made {t.created_at.astimezone():%F %R}" for t in tokens)
        click.echo("\n".join(lines) or "No tokens.")


@token.command()
@click.argument("token_id", metavar="ID", type=MAIL_ID)
@with_bus
def revoke(bus: Bus, token_id: int) -> None:
    """Revoke the token ID.

    \b
    Example:
      cw token revoke 3
    """
    bus.control.revoke_token(token_id)
    click.echo(f"Revoked token {token_id}.")
