"""Whether a session ended by itself, or was interrupted because its machine went down.

An interrupted session has no exit status, and its work goes on. One that ended by itself, with a
status that nobody saw, counts as having exited with 0.
"""

import signal
from contextlib import suppress

from wakebus.base.processes import system_run_id
from wakebus.home.paths import Home, write_private

# A shutdown sends these to every process at once. A shell reports them as 128 and the number.
SHUTDOWN_STATUSES = {
    status for number in (signal.SIGTERM, signal.SIGHUP) for status in (-number, 128 + number)
}


def record_clean_stop(home: Home) -> None:
    with suppress(OSError):
        write_private(home.clean_stop, system_run_id())


def take_clean_stop(home: Home) -> bool:
    """Whether the last listener was only restarted: it stopped cleanly, on this run of the system.

    Then nothing suggests that the sessions that ended meanwhile were killed.
    """
    try:
        return home.clean_stop.read_text() == system_run_id()
    except OSError:
        return False
    finally:
        home.clean_stop.unlink(missing_ok=True)
