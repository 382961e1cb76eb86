"""A program that copies its input to a log of bounded size: log_relay.py LOG.

It outlives the listener with the session that it serves, and never fails that session: what a
full disk cannot take is dropped. It imports almost nothing, since every session has one.
"""

import os
import sys
import time

PART_SIZE = 5 << 20


def relay(path: str) -> None:
    log = None
    while True:
        try:
            if log is None:
                os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)  # noqa: PTH103, PTH120
                log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError:
            pass
        if not (chunk := os.read(0, 65536)):
            return
        try:
            if log is not None and os.write(log, chunk) and os.fstat(log).st_size >= PART_SIZE:
                os.replace(path, path + ".1")  # noqa: PTH105
                os.close(log)
                log = None
                time.sleep(0.25)  # slows a flood, so that it cannot take a whole core
        except OSError:
            pass


if __name__ == "__main__":
    relay(sys.argv[1])
