"""Runs a module with a clock that skips 11 minutes at each SIGUSR1: skipping_clock.py MODULE"""

import runpy
import signal
import sys
import time

if __name__ == "__main__":
    real, skips = time.monotonic, list[object]()
    time.monotonic = lambda: real() + 660 * len(skips)
    signal.signal(signal.SIGUSR1, lambda number, _: skips.append(number))
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__")
