"""`cw monitor`, `canary`, `beacon`, `silence` and `alert`. Each imports only what it runs."""

import sys
from datetime import timedelta
from typing import Any

import click
import msgspec

from wakebus.base.durations import parse_duration
from wakebus.base.errors import BadUsage, Unreachable
from wakebus.base.redaction import redact
from wakebus.cli.options import duration_option, json_option, with_bus
from wakebus.client.bus import Bus
from wakebus.config.supervisor import Canaries, GitHub
from wakebus.supervisor.results import utc_now
from wakebus.supervisor.text import moment
lazy from wakebus.console.health import checks_pass
lazy from wakebus.home.location import applied_config
lazy from wakebus.home.session_notes import refuse_inside_session
lazy from wakebus.supervisor.alerts import send_test_alert
lazy from wakebus.supervisor.checks.canaries import BUILT_IN, run_now
lazy from wakebus.supervisor.checks.canaries.seat import canary_of
lazy from wakebus.supervisor.context import Context
lazy from wakebus.supervisor.github_issues.cloud_check import MAX_AGE, check_heartbeats
lazy from wakebus.supervisor.github_issues.tracker import Tracker
lazy from wakebus.supervisor.overview import describe, overview
lazy from wakebus.supervisor.process import run_once, run_until_stopped
lazy from wakebus.supervisor.silence import set_silence


def _context() -> Context:
    refuse_inside_session()
    return Context(*applied_config())


def _print(as_json: bool, value: Any, lines: list[str]) -> None:
    click.echo(msgspec.json.encode(value) if as_json else "\n".join(lines))


@click.command()
@click.option("--once", is_flag=True, help="Run what is due and exit, for cron or a timer.")
@click.option("--all", "everything", is_flag=True, help="With --once: run every check.")
@json_option
def monitor(once: bool, everything: bool, as_json: bool) -> None:
    """Keep proving that mail wakes seats, and raise an incident when it stops.

    With --once, it exits 0 when healthy, 1 when failing, and 4 when it could not alert.

    \b
    Example:
      cw monitor --once --all
    """
    if (everything or as_json) and not once:
        raise BadUsage("--all and --json go with --once.")
    context = _context()
    if not once:
        run_until_stopped(context)
        return
    run_once(context, everything=everything)
    view = overview(context.location.home)
    _print(as_json, view, describe(view))
    if view.cannot_alert:
        raise Unreachable(f"Could not alert. {view.cannot_alert}")
    sys.exit(0 if checks_pass(view) else 1)


@click.command()
@click.argument("name", type=click.Choice([*Canaries.built_in(), "seat"]))
@click.argument("seat", required=False)
@json_option
def canary(name: str, seat: str | None, as_json: bool) -> None:
    """Run one canary now, on every host. `seat SEAT` asks a real agent, which costs tokens.

    \b
    Example:
      cw canary boot
    """
    if (name == "seat") != bool(seat):
        raise BadUsage("Name a seat with the seat canary, and with no other: cw canary seat SEAT")
    results = run_now(_context(), canary_of(seat) if seat else BUILT_IN[name])
    rows = [
        {"name": check, "status": it.status, "latency_ms": it.latency_ms, "note": redact(it.note)}
        for check, it in results.items()
    ]
    lines = [
        f"{check}: " + (f"ok in {it.latency_ms:.0f} ms" if it.latency_ms else redact(it.note))
        for check, it in results.items()
    ]
    _print(as_json, rows, lines)
    sys.exit(int(any(result.status == "failing" for result in results.values())))


@click.group()
def beacon() -> None:
    """Signs of life: from scheduled jobs to the supervisor, and from it to the cloud.

    \b
    Example:
      ./backup.sh && cw beacon send backup
    """


@beacon.command()
@click.argument("name")
@with_bus
def send(bus: Bus, name: str) -> None:
    """Report that a scheduled job ran. List it under supervisor.beacons to be told if it stops.

    \b
    Example:
      ./backup.sh && cw beacon send backup
    """
    bus.caller.call("send_beacon", name)


@beacon.command()
@click.option("--repo", envvar="GITHUB_REPOSITORY", help="Default: $GITHUB_REPOSITORY.")
@duration_option("--max-age", "How old a beacon may be. Default: 35m.")
@click.option("--author", "authors", multiple=True, help="Trust this login's unlabelled beacon.")
@click.option("--assignee", "assignees", multiple=True, help="Assign a new issue to this login.")
@json_option
def check(
    repo: str | None,
    max_age: timedelta | None,
    authors: tuple[str, ...],
    assignees: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check the supervisor's published beacon, and keep an issue open while it is unhealthy.

    It needs only a GitHub token: no database and no wakebus.yaml.

    \b
    Example:
      GITHUB_REPOSITORY=acme/ops cw beacon check
    """
    try:
        name = GitHub(repo or "").repo
    except ValueError:
        raise BadUsage("Set GITHUB_REPOSITORY, or give --repo, as owner/name.") from None
    with Tracker(name, authors=authors).explained() as tracker:
        age = MAX_AGE if max_age is None else max_age
        verdicts = check_heartbeats(tracker, utc_now(), age, assignees)
    lines = [redact(f"{it.bus or name}: {it.why}. {it.issue_url or ''}").strip() for it in verdicts]
    _print(as_json, verdicts, lines)
    sys.exit(0 if all(verdict.healthy for verdict in verdicts) else 1)


@click.command()
@click.argument("length", metavar="DURATION|off")
@click.option("--reason", default="", help="Shown beside the silence.")
def silence(length: str, reason: str) -> None:
    """Raise no new incident for a time, on any host or in the cloud check.

    \b
    Example:
      cw silence 2h --reason "Upgrading Postgres"
    """
    try:
        span = timedelta(0) if length == "off" else parse_duration(length)
    except ValueError as error:
        raise BadUsage(f"{error}, or off.") from None
    warnings = set_silence(_context(), span, redact(reason))
    click.echo(f"Silent until {moment(utc_now() + span)}." if span else "Alerts are on.")
    if warnings:
        raise Unreachable(" ".join(warnings))


@click.command()
@json_option
def alert(as_json: bool) -> None:
    """Send a test alert through every channel that is set up.

    \b
    Example:
      cw alert
    """
    outcomes = list(send_test_alert(_context()))
    rows = [outcome._asdict() for outcome in outcomes]
    lines = [f"{channel}: {'' if ok else 'FAILED. '}{note}" for channel, ok, note in outcomes]
    _print(as_json, rows, lines)
    sys.exit(0 if all(ok for _, ok, _ in outcomes) else Unreachable.exit_status)
