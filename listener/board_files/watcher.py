"""Watches for changes in the board's folder, on a thread of its own."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

lazy from watchfiles._rust_notify import RustNotify

from wakebus.listener.board_files.folder import BoardFolder

log = logging.getLogger(__name__)

# watchfiles checks for the system's events once a step, and returns them after a step with none.
# So a save is noticed after one to two steps. A shorter step would use more CPU while idle.
_STEP_MS = 90
_LONGEST_BURST_MS = 100
_RETRY = 5


class BoardWatcher(threading.Thread):
    """`on_start` is called whenever watching has begun, since earlier changes are missed."""

    def __init__(
        self, folder: BoardFolder, on_change: Callable[[str], None], on_start: Callable[[], None]
    ) -> None:
        super().__init__(name="board watcher", daemon=True)
        self.folder = folder
        self.on_change = on_change
        self.on_start = on_start
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.join(_RETRY)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._watch_until_replaced(self.folder.path)
            except (OSError, RuntimeError) as error:
                log.error("board: cannot watch %s: %s", self.folder.path, error)
                self.on_start()  # so that edits still arrive, if slowly
                self._stopping.wait(_RETRY)

    def _watch_until_replaced(self, top: Path) -> None:
        top.mkdir(parents=True, exist_ok=True)
        # The documented backend. Unlike watch(), it shows the moment at which watching begins.
        with RustNotify([str(top)], False, False, 0, True, True) as notify:
            self.on_start()
            while not isinstance(
                changes := notify.watch(_LONGEST_BURST_MS, _STEP_MS, 0, self._stopping), str
            ):
                paths = {Path(path) for _, path in changes}
                if top in paths:
                    return
                for path in paths:
                    name = str(path.relative_to(top))
                    # A new folder may have had files before it was watched.
                    for changed in (name, *self.folder.names(name)):
                        self.on_change(changed)
