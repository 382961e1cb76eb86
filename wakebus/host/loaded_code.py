"""Which code the supervisor and the dashboard loaded, so that an old one can be found."""

import json
import os
from contextlib import suppress

from wakebus.base.code_version import digest_of_everything
from wakebus.base.processes import Process
from wakebus.home.paths import Home, write_private


def note_loaded_code(home: Home, name: str) -> None:
    """For a long-running process, as it starts."""
    note = [name, digest_of_everything(), Process.of(os.getpid())]
    with suppress(OSError):  # A full disk must not keep the supervisor from starting.
        write_private(home.path / "loaded" / f"{os.getpid()}.json", json.dumps(note))


def on_old_code(home: Home) -> dict[Process, str]:
    """The name of each live process whose code is no longer what is installed."""
    found, installed = {}, digest_of_everything()
    for path in (home.path / "loaded").glob("[0-9]*.json"):
        with suppress(OSError, ValueError):
            name, digest, process = json.loads(path.read_text())
            if not Process(*process).is_alive():
                path.unlink()
            elif digest != installed:
                found[Process(*process)] = name
    return found
