"""Starting the embedded Postgres again after a crash, and telling the operator of it."""

import logging
import threading
import time

from wakebus.base.errors import WakebusError
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.paths import Home
from wakebus.listener.connections import Connections

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
# Crashes that come closer together than this are one outage, with one backoff and one notice.
_SAME_OUTAGE = 60


class PostgresRestarts:
    def __init__(self, home: Home) -> None:
        self._postgres = EmbeddedPostgres(home)
        self._attempt: threading.Thread | None = None
        self._attempted_at = float("-inf")
        self._pause = 0.0
        self._notice: str | None = None

    def start_if_crashed(self) -> None:
        """Returns at once, because recovery can take long and sessions still need the listener."""
        waited = time.monotonic() - self._attempted_at
        is_starting = self._attempt and self._attempt.is_alive()
        if is_starting or waited < self._pause or not self._postgres.has_crashed():
            return
        if waited > _SAME_OUTAGE:
            self._pause, self._notice = 0, self._describe_crash()
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        self._attempted_at = time.monotonic()
        self._attempt = threading.Thread(target=self._start)
        self._attempt.start()

    def _describe_crash(self) -> str:
        notice = "The embedded Postgres stopped unexpectedly, and has been started again."
        if self._postgres.is_disk_full():
            notice += f" {self._postgres.full_disk_message()}"
        return f"{notice} Its log is {self._postgres.log}."

    def _start(self) -> None:
        log.warning("the embedded Postgres has crashed; starting it again")
        try:
            self._postgres.start(after_crash=True)
        except (WakebusError, OSError) as error:
            log.error("%s", error)

    def tell_operator(self, database: Connections) -> None:
        if self._notice:
            database.call("tell_operator", self._notice)
            self._notice = None
