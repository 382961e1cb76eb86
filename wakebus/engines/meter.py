"""Records each model call, and learns in the same statement whether the turn may go on."""

import json
import logging
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from wakebus.base.errors import WakebusError
from wakebus.client.session import Ruling
from wakebus.client.spending import ModelCall
from wakebus.engines.events import Usage
from wakebus.engines.prices import configured_prices, priced
from wakebus.engines.reports import Reporter
from wakebus.home.paths import write_private

log = logging.getLogger(__name__)
UNRECORDED_CALLS = "unrecorded-calls.json"


class Meter:
    """Calls that the bus has not accepted are kept in a file, for the seat's next session."""

    def __init__(self, reporter: Reporter, folder: Path) -> None:
        self._reporter = reporter
        self._prices = configured_prices()
        self._file = folder / UNRECORDED_CALLS
        self._unrecorded = self._load()
        self._is_saved = bool(self._unrecorded)
        # Assumed until the bus says otherwise.
        self.is_budgeted = True

    def add(self, usage: Usage) -> ModelCall:
        self._unrecorded.append(call := priced(usage, self._prices))
        return call

    def ruling(self) -> Ruling:
        """Records what has been added. Raises if the bus cannot be asked."""
        try:
            session = self._reporter.bus.session
            calls = self._unrecorded
            ruling = session.record_calls(calls) if calls else session.check_turn()
        except WakebusError:
            self._save()
            raise
        self._unrecorded = []
        if self._is_saved:
            self._file.unlink(missing_ok=True)
            self._is_saved = False
        self.is_budgeted = ruling.is_budgeted
        return ruling

    @property
    def has_unrecorded_calls(self) -> bool:
        return bool(self._unrecorded)

    def _save(self) -> None:
        if self._unrecorded:
            calls = [call._asdict() for call in self._unrecorded]
            with suppress(OSError):  # They are still in memory.
                write_private(self._file, json.dumps(calls, default=str))
                self._is_saved = True

    def _load(self) -> list[ModelCall]:
        try:
            calls = json.loads(self._file.read_text())
            return [ModelCall(**call | {"usd": Decimal(call["usd"])}) for call in calls]
        except FileNotFoundError:
            return []
        except (ValueError, TypeError, LookupError) as error:
            log.warning("%s is damaged, so its model calls are not counted: %s", self._file, error)
            return []
