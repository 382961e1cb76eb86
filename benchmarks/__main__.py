"""Runs every benchmark, or those that are named: make bench ARGS='waking queues'"""

import subprocess
import sys

NAMES = ("queues", "waking", "commands", "board", "wide", "recovery")
NAMES += ("engines", "connected", "metering", "budgets", "supervision", "operating", "gate")
NAMES += ("morning", "worktrees")

for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
