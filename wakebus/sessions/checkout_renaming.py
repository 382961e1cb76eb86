"""The files of a renamed seat. `rename_seat` in SQL does the rest."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from wakebus.base.errors import Refused
from wakebus.client.checkouts.worktree import Worktree, worktrees_folder
from wakebus.config.settings import Config
from wakebus.home.paths import Home
from wakebus.sessions.worktrees import rename_worktree

log = logging.getLogger(__name__)


def follow_renames(home: Home, config: Config) -> None:
    """Runs at each `cw up`, so it also finishes a rename that was cut short."""
    new_names = {it.renamed_from: name for name, it in config.seats.items() if it.renamed_from}
    for old, new in new_names.items():
        _move(home.seat_folder(old), home.seat_folder(new))
        _move(home.session_log(old, 0).parent, home.session_log(new, 0).parent)
    if new_names:  # In a thread, because git may be slow and the listener must not wait.
        threading.Thread(target=_rename_branches, args=(home, new_names)).start()


def _move(old: Path, new: Path) -> None:
    """File by file, since a session of either name may have made its folder since."""
    with suppress(OSError):
        files = list(old.iterdir())
        new.mkdir(mode=0o700, exist_ok=True)
        for file in files:
            if not (new / file.name).exists():
                file.rename(new / file.name)
        old.rmdir()


def _rename_branches(home: Home, new_names: dict[str, str]) -> None:
    for worktree in Worktree.all_in(worktrees_folder(home.path)):
        if new := new_names.get(worktree.record.seat):
            try:
                rename_worktree(worktree, new)
            except (Refused, OSError) as error:  # Its next session tries again, and says why.
                log.warning("%s: its branch is still %s: %s", new, worktree.branch, error)
