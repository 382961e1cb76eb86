"""The process behind an engine seat's session. The listener and `cw connect` start it."""

import sys

from wakebus.base.errors import Refused, WakebusError
from wakebus.engines import headless, interactive, load
from wakebus.engines.interface import Launch, Turn
from wakebus.engines.reports import report_turn


def main() -> int:
    launch = Launch.from_environment()
    if "--interactive" in sys.argv:
        return interactive.run(load(launch.engine)(launch))
    try:
        return headless.run(load(launch.engine)(launch), sys.stdin.read())
    except Refused as error:
        print(error, file=sys.stderr)
        report_turn(launch.engine, Turn(failure=str(error)))
        return headless.TRY_AGAIN


if __name__ == "__main__":
    try:
        sys.exit(main())
    except WakebusError as error:
        print(f"cw: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
