"""`cw rehearse`."""

import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import click
lazy import msgspec

from wakebus.base.errors import Refused
from wakebus.cli.progress import progress
lazy from wakebus.config.settings import Config
lazy from wakebus.home.location import Location
lazy from wakebus.supervisor.checks.rehearsal import running
lazy from wakebus.supervisor.checks.rehearsal.check import outcome_for_installed_code
lazy from wakebus.supervisor.checks.rehearsal.running import Outcome, Tried
lazy from wakebus.supervisor.checks.rehearsal.steps import ALL
lazy from wakebus.supervisor.store import Store

Show = Callable[[str], object]

# Where there is no spinner, a line is printed this often.
_LINE_EVERY_SECONDS = 5


def _rehearse(show: Show, only: Sequence[str] = ()) -> Outcome:
    last_line = time.monotonic()

    def on_progress(passed: int, total: int, tried: Tried) -> None:
        nonlocal last_line
        show(f"{passed} of {total} steps have passed. {tried.step}")
        is_due = time.monotonic() - last_line >= _LINE_EVERY_SECONDS
        if is_due and not (sys.stdout.isatty() and sys.stderr.isatty()):
            last_line = time.monotonic()
            click.echo(f"{passed} of {total} steps have passed.", err=True)

    show("Starting a throwaway bus")
    return running.rehearse(only, on_progress)


def _describe_failures(outcome: Outcome) -> str:
    return "\n".join(
        f"Failed: {it.step}\n{textwrap.indent(it.failure or '', '  ')}" for it in outcome.failed
    )


def require_rehearsal(config: Config, location: Location, show: Show) -> None:
    """For `cw up`. It shares its outcome with the supervisor, so that only one of them runs it."""
    outcome = outcome_for_installed_code(
        Store.of(location.home),
        lambda: _rehearse(show),
        trust_pass=config.supervisor.rehearsal.every,
        trust_failure=timedelta(0),
    )
    if outcome is None:
        raise Refused("The code changed again during the rehearsal. Run `cw up` again.")
    if outcome.failed:
        raise Refused(
            "The new code fails the rehearsal, so the listener goes on with the old.\n"
            f"{_describe_failures(outcome)}\nTo switch all the same, run: cw up --force"
        )


@click.command()
@click.argument("steps", nargs=-1, metavar="[STEP]...")
@click.option("--list", "only_list", is_flag=True, help="List the steps, and run none.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def rehearse(steps: tuple[str, ...], only_list: bool, as_json: bool) -> None:
    """Run the installed code through what the manual promises, on a throwaway bus.

    It spends no tokens, needs no wakebus.yaml and touches no real seat. With STEP, it runs only
    the steps whose names start with that. It exits with 1 if a step fails.

    \b
    Example:
      cw rehearse board
    """
    if only_list:
        names = [step.name for step in ALL if step.name.startswith(steps or "")]
        click.echo(msgspec.json.encode(names) if as_json else "\n".join(names))
        return
    with progress("Starting") as show:
        outcome = _rehearse(show, steps)
    if as_json:
        click.echo(msgspec.json.encode(outcome))
    elif outcome.failed:
        click.echo(_describe_failures(outcome))
        counts = f"{len(outcome.passed)} passed, {len(outcome.failed)} failed"
        click.echo(f"Steps: {counts}, {len(outcome.not_run)} left undecided.")
    else:
        for tried in outcome.passed_on_second_try:
            click.echo(f"Passed on a second try: {tried.step}")
        click.echo(f"All {len(outcome.passed)} steps passed.")
    sys.exit(bool(outcome.failed))
