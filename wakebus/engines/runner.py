"""The process behind an engine seat's session. The listener and `cw connect` start it."""

import sys
from collections.abc import Iterable

from wakebus.base.errors import Refused, WakebusError
from wakebus.engines import headless, interactive, load
from wakebus.engines.interface import Launch, Turn
from wakebus.engines.reports import report_turn


def preload(engine_names: Iterable[str]) -> None:
    """Imports what sessions of these engines need, for a process that will fork them."""
    for name in engine_names:
        load(name)


def main() -> int:
    """Runs the session that the environment describes, and returns its exit status."""
    try:
        return _run(Launch.from_environment())
    except WakebusError as error:
        print(f"cw: {error}", file=sys.stderr)
        return error.exit_status


def _run(launch: Launch) -> int:
    if "--interactive" in sys.argv:
        return interactive.run(load(launch.engine)(launch))
    try:
        return headless.run(load(launch.engine)(launch), sys.stdin.read())
    except Refused as error:
        print(error, file=sys.stderr)
        report_turn(launch.engine, Turn(failure=str(error)))
        return headless.TRY_AGAIN
