"""Runs every examination in order."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from wakebus.base.errors import BadUsage
from wakebus.base.redaction import redact
from wakebus.config import find_config
from wakebus.console.doctor import of_checkouts, of_database, of_host
from wakebus.console.doctor.findings import Finding, Setup
from wakebus.home.location import load_config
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
    of_checkouts.sandboxes,
    of_checkouts.commits,
    of_host.alerts,
    of_host.gate,
]


def examine(
    round_trip: bool, progress: Callable[[str], AbstractContextManager[object]]
) -> Iterator[tuple[str, Finding]]:
    """Yields each finding with its area. `progress` is entered while an area is examined."""
    try:
        config, location = load_config()
        if installed := Installation.of(location.home):
            # What counts is what the services find, not what this shell does.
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
        with progress(area):
            findings = setup.examine(examination)
        for finding in findings:
            yield area, finding._replace(message=redact(finding.message))
