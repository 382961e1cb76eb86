"""Sending, reading and answering mail."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import click

from wakebus.base.errors import BadUsage, TimedOut
from wakebus.base.text import printable
from wakebus.cli.options import (
    MAIL_ID,
    TAKES_TEXT,
    body_of,
    duration_option,
    echo_json,
    json_option,
    parse_amount,
    with_bus,
)
from wakebus.client.bus import PAGE_LIMIT, Bus
from wakebus.client.records import Mail, RequestFailed, Sent
from wakebus.client.rendering import render_inbox

key_option = click.option("--key", help="An idempotency key: a retry with it is not sent twice.")


def _echo_note(sent: Sent) -> None:
    if sent.note:
        click.echo(sent.note, err=True)


def _echo_sent(sent: Sent, as_json: bool) -> None:
    if as_json:
        echo_json(sent)
    else:
        to = "everyone" if sent.recipient == "*" else sent.recipient
        click.echo(f"{'Already sent' if sent.repeated else 'Sent'} {sent.kind} {sent.id} to {to}.")
    _echo_note(sent)


def _echo_answer(get_answer: Callable[[], Mail], result: dict[str, Any], as_json: bool) -> None:
    try:
        answer = get_answer()
    except (RequestFailed, TimedOut) as error:
        if as_json:
            echo_json(result | {"answer": getattr(error, "mail", None), "error": str(error)})
        raise
    if as_json:
        echo_json(result | {"answer": answer})
    else:
        click.echo(printable(answer.body).removesuffix("\n"))


@click.command(context_settings=TAKES_TEXT)
@click.argument("seat")
@click.argument("text")
@click.option("--kind", type=click.Choice(["request", "decision", "report"]), default="request")
@click.option("--wait", is_flag=True, help="Wait for the answer, and print it.")
@duration_option("--timeout", "Stop waiting after this long. The request stays open.")
@duration_option("--deadline", "Fail the request if it is unanswered after this long.")
@duration_option("--remind-after", "Send its one reminder after this long.")
@click.option("--for", "cause", type=MAIL_ID, metavar="ID", help="The request that this serves.")
@click.option("--produces", metavar="KEY", help="A key of the board that SEAT is to write.")
@click.option(
    "--budget",
    type=parse_amount,
    metavar="AMOUNT",
    help="The most that it may cost with all that it leads to, like 5usd or 2000000tokens.",
)
@key_option
@json_option
@with_bus
def handoff(
    bus: Bus,
    seat: str,
    text: str,
    wait: bool,
    timeout: timedelta | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Send TEXT to SEAT. A request or decision wakes it. With - the text is standard input.

    \b
    Example:
      cw handoff builder "Run the tests" --wait --timeout 10m
    """
    if not wait:
        if timeout is not None:
            raise BadUsage("--timeout goes with --wait. To fail a late request, use --deadline.")
        _echo_sent(bus.handoff(seat, body_of(text), **options), as_json)
        return
    if options["kind"] == "report":
        raise BadUsage("A report gets no answer, so --wait would never end.")
    body = body_of(text)
    result: dict[str, Any] = {}

    def on_sent(sent: Sent) -> None:
        result.update(sent._asdict())
        if not as_json:
            click.echo(f"Sent {sent.kind} {sent.id} to {seat}. Waiting for the answer.", err=True)
        _echo_note(sent)

    _echo_answer(
        lambda: bus.ask(seat, body, timeout=timeout, on_sent=on_sent, **options), result, as_json
    )


@click.command()
@click.argument("mail_id", metavar="ID", type=MAIL_ID)
@duration_option("--timeout", "Stop waiting after this long. The request stays open.")
@json_option
@with_bus
def wait(bus: Bus, mail_id: int, timeout: timedelta | None, as_json: bool) -> None:
    """Wait for the answer to a request that you sent, and print it.

    \b
    Example:
      cw wait 12 --timeout 10m
    """
    _echo_answer(lambda: bus.wait(mail_id, timeout), {"id": mail_id}, as_json)


@click.command(context_settings=TAKES_TEXT)
@click.argument("text")
@key_option
@json_option
@with_bus
def announce(bus: Bus, text: str, key: str | None, as_json: bool) -> None:
    """Leave TEXT in every other seat's inbox. It wakes nobody.

    \b
    Example:
      cw announce "main is frozen until the release"
    """
    _echo_sent(bus.announce(body_of(text), key=key), as_json)


@click.command(context_settings=TAKES_TEXT)
@click.argument("mail_id", metavar="ID", type=MAIL_ID)
@click.argument("text")
@click.option("--progress", is_flag=True, help="Keep the request open, and wake nobody.")
@duration_option("--wake-in", "Keep the request open, and be woken about it after this long.")
@json_option
@with_bus
def reply(bus: Bus, mail_id: int, text: str, as_json: bool, **options: Any) -> None:
    """Answer the request ID, which wakes its sender. A reply to anything else is a report.

    \b
    Examples:
      cw reply 12 "All 340 tests pass"
      cw reply 12 "CI is running" --progress --wake-in 15m
    """
    _echo_sent(bus.reply(mail_id, body_of(text), **options), as_json)


@click.command()
@click.option(
    "--limit",
    type=click.IntRange(1, PAGE_LIMIT),
    default=PAGE_LIMIT,
    help="At most this many, up to 1000.",
)
@click.option("--peek", is_flag=True, help="Leave it unread.")
@json_option
@with_bus
def inbox(bus: Bus, limit: int, peek: bool, as_json: bool) -> None:
    """Print your unread mail and mark it read.

    What needs an answer comes first, and acks are folded into one line. With --json, it is
    every message, oldest first.

    \b
    Example:
      cw inbox --json
    """
    page = bus.inbox(limit, peek=peek)
    if as_json:
        echo_json(page)
    else:
        click.echo(render_inbox(page) or "No unread mail.")
    if page and not peek and bus.has_unread():
        click.echo("There is more. Run `cw inbox` again.", err=True)


@click.command()
@click.argument("mail_id", metavar="ID", type=MAIL_ID)
@json_option
@with_bus
def cancel(bus: Bus, mail_id: int, as_json: bool) -> None:
    """Cancel the request ID, and the requests that it led to.

    \b
    Example:
      cw cancel 12
    """
    cancelled = bus.cancel(mail_id)
    if as_json:
        echo_json({"cancelled": cancelled})
    else:
        click.echo(
            f"Cancelled {', '.join(map(str, cancelled))}." if cancelled else "Already cancelled."
        )
