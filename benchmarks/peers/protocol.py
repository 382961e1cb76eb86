"""What every program here does, given the arguments ROLE URL.

send         installs its schema. For each line "COUNT SIZE" it enqueues that many bodies of that
             size in one call, and prints when the call began.
work         is a worker with default settings, whose handler prints when it was called.
drain COUNT  is a worker with its best settings. It prints its rate from its start to the last job's
             handler, or as far as it got in DRAIN_SECONDS.
"""

import os
import sys
import time

ROLE, URL = sys.argv[1:3]
DRAIN_SECONDS = 6


def orders():
    print("ready", flush=True)
    for line in sys.stdin:
        count, size = map(int, line.split())
        bodies = ["x" * size] * count
        began = time.monotonic()
        yield bodies
        print(began, flush=True)


def make_handler():
    if ROLE == "work":
        return lambda job: print(time.monotonic(), flush=True)
    backlog, done, began = int(sys.argv[3]), 0, time.monotonic()

    def count(job):
        nonlocal done
        done += 1
        if done == backlog or (done % 1000 == 0 and time.monotonic() > began + DRAIN_SECONDS):
            print(done / (time.monotonic() - began), flush=True)
            os._exit(0)

    return count
