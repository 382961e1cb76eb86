"""A file for each session on this machine, for what must work without the database."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wakebus.base.errors import Refused
from wakebus.base.processes import Process, ancestors
from wakebus.home.paths import data_folder, write_private


def _folder() -> Path:
    return data_folder() / ".sessions"


class SessionNote(NamedTuple):
    config: str
    seat: str
    session: int
    origin: str
    pid: int
    birth: str

    @property
    def process(self) -> Process:
        return Process(self.pid, self.birth)

    def save(self) -> None:
        with suppress(OSError):  # a full disk must not stop a session
            write_private(_folder() / str(self.pid), json.dumps(self))

    def remove(self) -> None:
        with suppress(OSError):
            (_folder() / str(self.pid)).unlink()


def _read(path: Path) -> SessionNote | None:
    try:
        return SessionNote(*json.loads(path.read_text()))
    except OSError, ValueError:
        return None


def notes_of(config_path: Path) -> list[SessionNote]:
    notes = map(_read, _folder().glob("[0-9]*"))
    return [note for note in notes if note and note.config == str(config_path)]


def note_above() -> SessionNote | None:
    for process in ancestors():
        if (note := _read(_folder() / str(process.pid))) and note.process == process:
            return note
    return None


def refuse_inside_session() -> None:
    """An agent that edits wakebus.yaml must not be able to apply it."""
    if os.environ.get("CW_TOKEN") or os.environ.get("CW_SEAT") or note_above():
        raise Refused("Only an operator can do this, and you are inside a seat's session.")
