"""The files that hold the supervisor's state, and the locks beside them."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import msgspec
lazy from filelock import BaseFileLock, FileLock

from wakebus.base.errors import Refused
from wakebus.home.paths import Home
from wakebus.supervisor.state import Sighting, State, decode

log = logging.getLogger(__name__)


class Damaged(Refused):
    """The state file cannot be understood."""


class Store:
    """Shared by the threads and processes of one host. Readers need no lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "state.json"
        # A full disk is a common cause of an outage, so it must not stop the alert about it.
        self._unsaved: dict[Path, bytes] = {}
        # Apart from the state, which a standby replaces with the leader's.
        self._sightings = folder / "clones.json"

    @classmethod
    def of(cls, home: Home) -> Store:
        return cls(home.path / "supervisor")

    def read(self) -> State:
        try:
            return decode(self._load(self.path))
        except FileNotFoundError:
            return State()
        except msgspec.DecodeError as error:
            raise Damaged(
                f"{self.path} is damaged ({error}). `cw monitor --once` sets it aside."
            ) from error

    @contextmanager
    def edit(self) -> Iterator[State]:
        with self.lock("state"):
            try:
                state = self.read()
            except Damaged:
                kept = self.path.replace(self.path.with_suffix(".damaged"))
                log.warning("The supervisor's state was damaged. It is kept as %s.", kept)
                state = State()
            before = msgspec.json.encode(state)
            yield state
            after = msgspec.json.encode(state)
            if after != before or self.path in self._unsaved:
                self._save(self.path, after)

    def read_sightings(self) -> list[Sighting]:
        try:
            return msgspec.json.decode(self._load(self._sightings), type=list[Sighting])
        except FileNotFoundError, msgspec.DecodeError:
            return []  # The next look writes it again.

    def save_sightings(self, sightings: list[Sighting]) -> None:
        self._save(self._sightings, msgspec.json.encode(sightings))

    def lock(self, name: str) -> BaseFileLock:
        """The kernel frees it if its holder dies."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / f"{quote(name, safe='')}.lock", poll_interval=0.005)

    def _load(self, path: Path) -> bytes:
        return self._unsaved.get(path) or path.read_bytes()

    def _save(self, path: Path, data: bytes) -> None:
        draft = path.with_suffix(".new")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            if path not in self._unsaved:
                log.error("Cannot save %s, so it is held in memory: %s", path, error)
            self._unsaved[path] = data
        else:
            self._unsaved.pop(path, None)
