"""What a session does first when its seat has a worktree. The listener only says what is wanted.

An engine's runner calls `enter_worktree`. A command is started through this module as a program.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from wakebus.base.errors import Refused, WakebusError
from wakebus.client.bus import Bus
from wakebus.client.checkouts.in_session import WORKTREE
from wakebus.client.checkouts.refreshing import refresh
from wakebus.client.checkouts.worktree import Worktree
from wakebus.home.paths import Home
from wakebus.sessions.commit_naming import ignore_in_session, without_commit_naming
from wakebus.sessions.worktrees import (
    WANTED_WORKTREE,
    Wanted,
    choose_base,
    provide_worktree,
    source_of,
)


def enter_worktree(connect: Callable[[], Bus], wiring_files: Sequence[str] = ()) -> list[str]:
    """Moves this process into its seat's worktree, if it has one.

    Returns the folders that a sandbox must open for commits. `wiring_files` are those that the
    runner will write there. On a failure it tells the bus, and exits to be tried again.
    """
    if WANTED_WORKTREE not in os.environ:
        return []
    try:
        return _enter(connect, wiring_files)
    except (Refused, OSError) as error:
        failure = f"its worktree cannot be used: {error}"
        print(f"cw: {failure}", file=sys.stderr)
        with suppress(WakebusError):
            connect().session.report(failure=failure)
        sys.exit(os.EX_TEMPFAIL)


def _enter(connect: Callable[[], Bus], wiring_files: Sequence[str]) -> list[str]:
    given = json.loads(os.environ.pop(WANTED_WORKTREE))
    home, folder = Home(Path(given["home"])), Path(given["dir"]).resolve()
    wanted = Wanted(os.environ["CW_SEAT"], folder, given["base"], given["renamed_from"])
    source = source_of(folder)
    worktree = provide_worktree(home, wanted, source)
    record = worktree.record

    def is_midway() -> bool:
        return bool(connect().caller.call("work_of_session", [])[0][1])

    if not refresh(worktree, is_midway):  # Its base was renamed or deleted.
        record.base = choose_base(wanted, source)
        worktree.save()
        refresh(worktree, is_midway)

    inside = folder.relative_to(source.top)
    os.chdir(worktree.folder / inside)
    os.environ.update({"PWD": str(worktree.folder / inside), WORKTREE: str(worktree.folder)})
    if given["setup"] and not record.is_set_up:
        _set_up(worktree, given["setup"], given["max_turn"], folder)
    if (files := [str(inside / name) for name in wiring_files]) != record.wiring_files:
        record.wiring_files = files
        worktree.save()
    ignore_in_session(home.seat_folder(wanted.seat), worktree, files)
    return worktree.writable_folders()


def _set_up(worktree: Worktree, command: list[str], seconds: float, source: Path) -> None:
    shown = f"its setup command, {shlex.join(command)},"
    environment = without_commit_naming(os.environ) | {"CW_DIR": str(source)}
    print(f"cw: running {shlex.join(command)}", file=sys.stderr, flush=True)
    try:
        status = subprocess.call(
            command, stdin=subprocess.DEVNULL, env=environment, timeout=seconds
        )
    except OSError as error:
        raise Refused(f"{shown} cannot be run ({error.strerror})") from None
    except subprocess.TimeoutExpired:
        raise Refused(f"{shown} took longer than max_turn") from None
    if status:
        raise Refused(f"{shown} exited with status {status}")
    worktree.record.is_set_up = True
    worktree.save()


def _run_in_worktree(command: list[str]) -> None:
    enter_worktree(Bus.connect)
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        failure = f"it cannot be started in its worktree ({error.strerror}: {command[0]})"
        print(f"cw: {failure}", file=sys.stderr)
        Bus.connect().session.report(failure=failure)
        sys.exit(os.EX_TEMPFAIL)


if __name__ == "__main__":
    _run_in_worktree(sys.argv[1:])
