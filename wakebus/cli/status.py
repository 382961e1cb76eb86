"""`cw status`."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import click
import msgspec
lazy from rich.live import Live
lazy from rich.text import Text

from wakebus.base.durations import spell_duration
from wakebus.base.errors import Unreachable
from wakebus.base.text import printable
from wakebus.cli.columns import columns, mail_columns
from wakebus.cli.needs import heading, need_lines, unmerged_lines, verdict_lines
from wakebus.cli.options import echo_json, json_option
from wakebus.client.records import ScheduleInfo
from wakebus.console.health import verdict
from wakebus.console.status import (
    SeatStatus,
    Status,
    read_status,
    spell_budget,
    spell_count,
    spell_spend,
)
from wakebus.sessions.leftovers import Leftover
from wakebus.supervisor.overview import Overview, describe_checks, describe_pauses
from wakebus.supervisor.text import age_of, moment

ROWS = 20
NEEDS_OF_A_KIND = 5
JSON_REQUESTS = 1000
WATCH_SECONDS = 2


def _left_out(total: int, shown: int) -> list[str]:
    return [f"  and {total - shown:,} more: cw status --all"] * (total > shown)


def _seat_row(seat: SeatStatus, with_host: bool) -> tuple[str, ...]:
    notes = [" ".join(printable(seat.reason or "").split())]
    if seat.silent_for is not None and seat.state == "running":
        notes.append(f"last heard {spell_duration(seat.silent_for)} ago")
    used = f"{spell_count(seat.input_tokens)} tokens in, {spell_count(seat.output_tokens)} out"
    return (
        seat.name,
        seat.state,
        (seat.host or "") * with_host,
        spell_spend(seat),
        used if seat.input_tokens or seat.output_tokens else "",
        ", ".join(filter(None, notes)),
    )


def _schedule_row(it: ScheduleInfo) -> tuple[str, ...]:
    due = "not worked out yet"
    if it.next_at:
        wait = (it.next_at - datetime.now(UTC)).total_seconds()
        due = f"next {moment(it.next_at)}, " + (f"in {spell_duration(wait)}" if wait > 0 else "now")
    skipped = f"skipped {it.skipped}, as #{it.last_request} was still open" * bool(it.skipped)
    return it.name, f"to {it.recipient}", due, skipped


def _bus_lines(status: Status, rows: int | None) -> Iterator[str]:
    if status.hosts:
        yield from heading("Listeners")
    yield from columns(
        (
            (it.host, it.state, f"pid {it.pid}, up {age_of(it.started_at)}")
            if it.state == "listening"
            else (it.host, it.state, f"last heard {age_of(it.heartbeat_at)} ago")
            for it in status.hosts
        ),
        state=1,
    )
    counts = (f"{count:,} {state}" for state, count in status.seat_counts().items() if count)
    yield from heading("Seats", ", ".join(counts))
    seats = status.seats_by_urgency()[:rows]
    yield from columns((_seat_row(seat, len(status.hosts) > 1) for seat in seats), state=1)
    yield from _left_out(len(status.seats), len(seats))

    if budgets := status.budgets_by_urgency()[:rows]:
        yield from heading("Budgets")
        yield from columns(
            ((it.description, spell_budget(it), "exhausted" * it.exhausted) for it in budgets),
            state=2,
        )
        yield from _left_out(len(status.budgets), len(budgets))
    if status.budgets or status.usage:
        yield "  Dollars are list prices, on a subscription too."

    held = f", {status.held_requests:,} held" * bool(status.held_requests)
    yield from heading("Open requests", f"{status.open_requests:,}{held}")
    yield from mail_columns(status.requests)
    yield from _left_out(status.open_requests, len(status.requests))

    if schedules := status.schedules[:rows]:
        yield from heading("Schedules")
        yield from columns(map(_schedule_row, schedules))
        yield from _left_out(len(status.schedules), len(schedules))

    if queues := status.queues[:rows]:
        yield from heading("Queues")
        yield from columns(
            (
                printable(queue.name),
                *(f"{n:,} {what}" for what, n in [*queue._asdict().items()][1:]),
            )
            for queue in queues
        )
        yield from _left_out(len(status.queues), len(queues))


def _leftover_lines(leftovers: list[Leftover], rows: int | None) -> Iterator[str]:
    yield from heading("Left running by ended sessions", "`cw stop SEAT` ends a seat's")
    shown = leftovers[:rows]
    yield from columns(
        (printable(it.seat), f"pid {it.pid}", printable(it.name), f"from session {it.session}")
        for it in shown
    )
    yield from _left_out(len(leftovers), len(shown))


def _supervisor_lines(view: Overview, *, folded: bool) -> Iterator[str]:
    checks = [] if view.stopped else view.checks
    healthy = [check for check in checks if check.status == "ok"]
    listed = [check for check in checks if not folded or check.status != "ok"]
    lines = describe_checks(listed) + describe_pauses(view)
    if healthy:
        newest = age_of(max(check.at for check in healthy))
        yield from heading("Checks", f"{len(healthy)} of {len(checks)} ok, the last {newest} ago")
    elif lines:
        yield from heading("Checks")
    yield from (f"  {printable(line)}" for line in lines)
    if view.cannot_alert:
        yield from heading("Alerts do not get out", printable(view.cannot_alert))


def _text(status: Status, rows: int | None) -> str:
    lines = verdict_lines(verdict(status))
    lines += need_lines(status.needs_you, status.need_counts, rows and min(rows, NEEDS_OF_A_KIND))
    if not status.database_error:
        lines += _bus_lines(status, rows)
    lines += unmerged_lines(status, rows)
    if status.leftovers:
        lines += _leftover_lines(status.leftovers, rows)
    # A supervisor that has not run since `cw down` still takes the bus for stopped.
    if status.supervisor and not (status.supervisor.stopped and status.listeners):
        lines += _supervisor_lines(status.supervisor, folded=rows is not None)
    return "\n".join(lines)


def _print(status: Status, as_json: bool, rows: int | None) -> None:
    if not as_json:
        click.echo(_text(status, rows))
        return
    fields = msgspec.structs.asdict(status) | {"supervisor": msgspec.to_builtins(status.supervisor)}
    echo_json({"verdict": verdict(status), "listeners": status.listeners, **fields})


def _watch_on_screen(as_seat: str | None, rows: int | None) -> None:
    with Live(screen=True, auto_refresh=False) as screen:
        while True:
            # A short screen gets fewer rows, so that the checks stay in view.
            fitting = rows and min(rows, max((screen.console.height - 22) // 2, 3))
            text = f"{datetime.now():%X}  {_text(read_status(as_seat, fitting), fitting)}"
            screen.update(Text.from_ansi(text, no_wrap=True, overflow="ellipsis"), refresh=True)
            time.sleep(WATCH_SECONDS)


@click.command()
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@click.option("--all", "everything", is_flag=True, help="Every row, and the checks that are ok.")
@click.option("--as", "as_seat", metavar="SEAT", help="Act as this human seat.")
@json_option
def status(watch: bool, everything: bool, as_seat: str | None, as_json: bool) -> None:
    """Show whether the bus works, what needs you, and what each seat is doing.

    It exits 4 if the database is down, and otherwise 0, whatever it reports.

    \b
    Example:
      cw status --watch
    """
    as_seat = as_seat or click.get_current_context().find_root().params.get("as_seat")
    rows = None if everything else JSON_REQUESTS if as_json else ROWS
    if not watch:
        _print(found := read_status(as_seat, rows), as_json, rows)
        sys.exit(Unreachable.exit_status if found.database_error else 0)
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _watch_on_screen(as_seat, rows)
        while True:
            _print(read_status(as_seat, rows), as_json, rows)
            click.echo("" if as_json else "\n", nl=False)
            time.sleep(WATCH_SECONDS)
