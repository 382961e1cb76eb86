"""What entering an existing worktree adds to a boot, against one bare run of git."""

import os
import statistics
import subprocess
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from tests.harness.repository import Repository
from wakebus.config.settings import Seat
from wakebus.home.paths import Home
from wakebus.sessions.commit_naming import CommitNaming
from wakebus.sessions.worktree_start import enter_worktree
from wakebus.sessions.worktrees import ask_for_worktree

RUNS = 200
FILES = 5000


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=folder, CW_SEAT="builder")
        files = {f"{n % 50}/{n}.txt": str(n) for n in range(FILES)}
        app, home = Repository(Path(folder, "app"), None, files=files), Home(Path(folder, "home"))
        wanted = ask_for_worktree(
            home, Seat(engine="codex", worktree=True), app.folder, timedelta(hours=1)
        )
        naming = CommitNaming(home)

        def enter():
            os.environ.update(wanted)
            enter_worktree(connect=SimpleNamespace)  # With nothing to refresh, it needs no bus.

        ways = {
            "git rev-parse HEAD": lambda: subprocess.run(
                ["git", "rev-parse", "HEAD"], cwd=app.folder, capture_output=True, check=True
            ),
            "the listener's part": lambda: naming.variables("builder", app.folder, {}),
            "the session's part": enter,
        }
        taken = {name: [] for name in ways}
        for _ in range(RUNS):
            for name, way in ways.items():
                began = time.perf_counter()
                way()
                taken[name].append((time.perf_counter() - began) * 1000)
        os.chdir("/")
    medians = {name: statistics.median(times) for name, times in taken.items()}
    print(f"Starting in an up-to-date worktree of {FILES:,} files:")
    for name, median in medians.items():
        print(f"  {name}: {median:.2f} ms, {median / medians['git rev-parse HEAD']:.2f} times")


if __name__ == "__main__":
    main()
