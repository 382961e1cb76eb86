"""The listener and the supervisor under systemd or launchd.

Once they are installed, `cw up` and `cw down` start and stop them through the service manager.
"""

import json
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from wakebus.base.errors import Refused, Unreachable
from wakebus.home.paths import Home, write_private
from wakebus.host.services.managers import MANAGERS, Manager

START_SECONDS = 180


class Installation(NamedTuple):
    """Kept in a private file, since the environment holds secrets and a unit is public."""

    manager_name: str
    scheduled: bool
    environment: dict[str, str]
    files: dict[str, str]  # each path with the text that was written, so that an edit shows

    @staticmethod
    def path(home: Home) -> Path:
        return home.path / "services.json"

    @classmethod
    def of(cls, home: Home) -> Self | None:
        path = cls.path(home)
        return cls(**json.loads(path.read_text())) if path.exists() else None

    def save(self, home: Home) -> None:
        write_private(self.path(home), json.dumps(self._asdict()))

    def manager(self, home: Home) -> Manager:
        return MANAGERS[self.manager_name](home, self.scheduled)


def stay_down_marker(home: Home, daemon: str) -> Path:
    """Exists when the service is meant to be stopped, but its manager could not be told."""
    return home.path / f"{daemon}-stays-down"


def start(home: Home, daemon: str) -> bool:
    """False if no services are installed. For the listener, returns once mail would wake a seat."""
    if not (installed := Installation.of(home)):
        return False
    manager = installed.manager(home)
    stay_down_marker(home, daemon).unlink(missing_ok=True)
    try:
        manager.start(daemon)
        deadline = time.monotonic() + START_SECONDS
        while daemon == "listener" and not _is_listening(home):
            if manager.has_failed(daemon) or time.monotonic() > deadline:
                raise Refused("The listener did not start.")
            time.sleep(0.1)
    except (Refused, Unreachable) as error:
        log = home.logs / f"{daemon}.log"
        last = log.read_text(errors="replace").splitlines()[-3:] if log.exists() else []
        advice = "To run without services: cw service uninstall"
        lines = [str(error), *([f"{log} ends with:", *last] if last else []), advice]
        raise type(error)("\n".join(lines)) from None
    return True


def stop(home: Home, daemon: str) -> None:
    """It then stays stopped, through a reboot too. A failure here must not fail `cw down`."""
    if installed := Installation.of(home):
        try:
            installed.manager(home).stop(daemon)
        except Unreachable as error:
            stay_down_marker(home, daemon).touch()
            with suppress(BrokenPipeError):  # `cw down` goes on when its reader has gone
                print(f"Warning: the {daemon}'s service is still enabled. {error}", file=sys.stderr)


def _is_listening(home: Home) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(home.admin_socket)) == 0
