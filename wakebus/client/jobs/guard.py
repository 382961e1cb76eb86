"""Ends a job's command if its worker dies, before another worker can be given the job.

It is a process of its own. The worker writes a line as each command starts and an empty one as it
ends. The pipe closes however the worker goes, even by SIGKILL.
"""

import os
import signal
import sys
from contextlib import suppress

from wakebus.base.processes import Process, end_family

# Inside the two seconds after which rescue_jobs hands a dead worker's job on.
GRACE = 1


def end_command(command: Process) -> None:
    """Ends its descendants, then kills its process group, which also holds any orphans."""
    end_family(command, grace=GRACE)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(command.pid, signal.SIGKILL)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the worker may take its time to stop
    running: list[str] = []
    for line in sys.stdin:
        running = line.split()
    if running:
        end_command(Process(int(running[0]), running[1]))


if __name__ == "__main__":
    main()
