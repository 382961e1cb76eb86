"""`cw doctor`."""

import os
import shlex
import sys
from collections.abc import Iterator

import click

from wakebus.base.errors import BadUsage
from wakebus.base.redaction import redact
from wakebus.base.text import printable
from wakebus.cli.colours import coloured
from wakebus.cli.options import echo_json, json_option
from wakebus.cli.progress import progress
from wakebus.config import find_config
from wakebus.console.doctor import of_database, of_host
from wakebus.console.doctor.findings import Finding, Setup
from wakebus.home.location import load_config
from wakebus.host.lifecycle import refuse_inside_session
from wakebus.host.services import Installation

# Each one's name is the area of its findings.
EXAMINATIONS = [
    of_host.config,
    of_database.database,
    of_database.pooler,
    of_database.schema,
    of_database.notify_queue,
    of_database.transactions,
    of_host.listeners,
    of_host.supervisor,
    of_host.engines,
    of_host.alerts,
    of_host.gate,
]


def _examine(round_trip: bool) -> Iterator[tuple[str, Finding]]:
    try:
        config, location = load_config()
        if installed := Installation.of(location.home):
            # What counts is what the services find, not what this shell does.
            os.environ.pop("CW_GITHUB_TOKEN", None)
            os.environ.pop("GITHUB_TOKEN", None)
            os.environ.update(installed.environment)
            config, location = load_config()
    except BadUsage as error:
        path = find_config()
        fix = f"$EDITOR {shlex.quote(str(path))}" if path and path.exists() else "cw init"
        yield "config", Finding("error", str(error), fix)
        return
    setup = Setup(config, location, round_trip)
    for examination in EXAMINATIONS:
        area = examination.__name__
        with progress(f"Checking: {area}"):
            findings = setup.examine(examination)
        for finding in findings:
            yield area, finding._replace(message=redact(finding.message))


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
    report = []
    for area, finding in _examine(round_trip):
        report.append({"area": area, **finding._asdict()})
        if not as_json:
            fix = [f"Fix: {printable(finding.fix)}"] if finding.fix else []
            text = f"\n{'':22}".join([*finding.message.splitlines(), *fix])
            click.echo(f"{coloured(f'{finding.level:7}')}  {area:12} {text}")
    if as_json:
        echo_json(report)
    sys.exit(int(any(finding["level"] == "error" for finding in report)))
