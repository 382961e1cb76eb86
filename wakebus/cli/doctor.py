"""`cw doctor`."""

import sys

import click

from wakebus.base.text import printable
from wakebus.cli.colours import coloured
from wakebus.cli.options import echo_json, json_option
from wakebus.cli.progress import progress
from wakebus.console.doctor.examining import examine
from wakebus.home.session_notes import refuse_inside_session


@click.command()
@click.option("--round-trip", is_flag=True, help="Have each engine's seat answer. Spends tokens.")
@json_option
def doctor(round_trip: bool, as_json: bool) -> None:
    """Check this host's set-up, and give the command that fixes each fault.

    It exits 1 if it finds an error. A warning leaves that at 0.

    \b
    Example:
      cw doctor
    """
    refuse_inside_session()
    rows = []
    for area, finding in examine(round_trip, lambda area: progress(f"Checking: {area}")):
        rows.append({"area": area, **finding._asdict()})
        if not as_json:
            fix = [f"Fix: {printable(finding.fix)}"] if finding.fix else []
            text = f"\n{'':22}".join([*finding.message.splitlines(), *fix])
            click.echo(f"{coloured(f'{finding.level:7}')}  {area:12} {text}")
    if as_json:
        echo_json(rows)
    sys.exit(int(any(finding["level"] == "error" for finding in rows)))
