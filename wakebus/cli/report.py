"""`cw report`."""

from collections.abc import Iterator
from datetime import timedelta

import click

from wakebus.base.amounts import spell_usd
from wakebus.base.durations import spell_duration
from wakebus.base.text import printable
from wakebus.cli.columns import columns
from wakebus.cli.needs import heading, need_lines, unmerged_lines, verdict_lines
from wakebus.cli.options import duration_option, echo_json, json_option
from wakebus.client.needs import one_line
from wakebus.client.tasks import Task
from wakebus.console.health import verdict
from wakebus.console.report import PastIncident, Report, read_report
from wakebus.console.status import UNMETERED
from wakebus.supervisor.text import age_of

PERIOD = timedelta(hours=24)
JSON_TASKS = 1000
# What fits a screen.
TASKS, NEEDS_OF_A_KIND, ROWS = 8, 2, 3
SPENDERS = 6


def _left_out(total: int, shown: int) -> list[str]:
    return [f"  and {total - shown:,} more: cw report --all"] * (total > shown)


def _some(names: list[str], most: int = ROWS) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _task_row(task: Task) -> tuple[str, ...]:
    cost, time = spell_usd(task.usd), spell_duration(task.seconds)
    return f"#{task.id}", task.state, cost, time, _some(task.seats), f"| {one_line(task.text, 50)}"


def _task_notes(task: Task) -> str:
    notes = []
    if task.commits:
        shas = _some([commit.sha[:8] for commit in task.commits])
        notes.append(f"commit{'s' * (len(task.commits) > 1)} {printable(shas)}")
    if task.failed_requests:
        notes.append(f"{_some([f'#{it}' for it in task.failed_requests])} failed on the way")
    result = f"| {one_line(task.result, 60 if notes else 90)}" if task.result else ""
    return "  ".join(filter(None, ["; ".join(notes), result]))


def _task_lines(report: Report, period: timedelta) -> Iterator[str]:
    counts = ", ".join(f"{n:,} {state}" for state, n in report.task_counts.most_common())
    yield from heading(
        f"Tasks in the last {spell_duration(period.total_seconds())}", counts or "none"
    )
    for task, line in zip(
        report.tasks, columns(map(_task_row, report.tasks), state=1), strict=True
    ):
        yield line
        if notes := _task_notes(task):
            yield f"      {notes}"
    yield from _left_out(report.task_counts.total(), len(report.tasks))


def _spend_lines(report: Report, everything: bool) -> Iterator[str]:
    yield from heading("Spent", f"{spell_usd(sum(it.usd for it in report.spend))} at list prices")
    seats = [f"{it.seat} {spell_usd(it.usd)}" for it in report.spend]
    if seats:
        yield f"  {_some(seats, len(seats) if everything else SPENDERS)}"
    if unmetered := [seat.name for seat in report.status.seats if seat.engine in UNMETERED]:
        yield f"  Not metered: {_some(unmetered)}"


def _incident_row(it: PastIncident) -> tuple[str, ...]:
    state = (
        f"over after {spell_duration((it.end - it.start).total_seconds())}" if it.end else "open"
    )
    title = one_line(it.title) + f" ({it.times} times)" * (it.times > 1)
    return f"{age_of(it.start)} ago", state, title, it.url or ""


def _text(report: Report, period: timedelta, everything: bool) -> Iterator[str]:
    status, rows = report.status, None if everything else ROWS
    yield from verdict_lines(verdict(status))
    most = None if everything else NEEDS_OF_A_KIND
    yield from need_lines(status.needs_you, status.need_counts, most, briefly=not everything)
    yield from _task_lines(report, period)
    yield from unmerged_lines(status, rows)
    yield from _spend_lines(report, everything)
    yield from heading("Incidents", f"{len(report.incidents) or 'none'}")
    shown = report.incidents[:rows]
    yield from columns(map(_incident_row, shown))
    yield from _left_out(len(report.incidents), len(shown))


@click.command()
@duration_option("--since", "Look back this far. Default: 24h.")
@click.option("--all", "everything", is_flag=True, help="Every row, and not only one screen.")
@click.option("--as", "as_seat", metavar="SEAT", help="Act as this human seat.")
@json_option
def report(since: timedelta | None, everything: bool, as_seat: str | None, as_json: bool) -> None:
    """Show what the team did, what that cost, and what needs you, on one screen.

    \b
    Example:
      cw report --since 12h
    """
    as_seat = as_seat or click.get_current_context().find_root().params.get("as_seat")
    period = PERIOD if since is None else since
    found = read_report(as_seat, period, None if everything else JSON_TASKS if as_json else TASKS)
    if not as_json:
        click.echo("\n".join(_text(found, period, everything)))
        return
    fields = found._asdict()
    status = fields.pop("status")
    of_now = {
        name: getattr(status, name) for name in ("needs_you", "need_counts", "unfinished_work")
    }
    echo_json({"verdict": verdict(status), **fields, **of_now})
