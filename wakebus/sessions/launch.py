"""What a session's process is started with, by the listener and by `cw connect` alike."""

import json
import os
import shlex
from pathlib import Path

from wakebus.base.processes import SESSION_MARK
from wakebus.base.python_command import python_module
from wakebus.config.settings import Seat
from wakebus.db.connection import parse_url
from wakebus.home.location import Location
from wakebus.home.paths import Home, write_private

# What would let a session act as the owner or as the supervisor.
_WITHHELD = {"GITHUB_TOKEN", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLKEY"}
# What belongs to the listener's own service.
_WITHHELD |= {"NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"}


def session_mark(home: Home, session: int) -> str:
    """Every process of a session inherits this, which is how `cw stop` finds strays."""
    return f"{home.path}#{session}"


def tmux_target_file(home: Home, seat: str) -> Path:
    return home.seat_folder(seat) / "tmux.json"


class Launcher:
    def __init__(self, location: Location, session_url: str) -> None:
        self.location = location
        self.home = location.home
        # A folder of its own, so that our Python does not shadow the agent's on its PATH.
        shim = f'#!/bin/sh\nexec {shlex.join(python_module("wakebus"))} "$@"\n'
        if not (path := self.home.bin / "cw").exists() or path.read_text() != shim:
            write_private(path, shim, 0o700)

        owner_urls = {location.url, location.listen_url}
        secrets = owner_urls | {os.environ.get("CW_GITHUB_TOKEN"), os.environ.get("GITHUB_TOKEN")}
        secrets |= {f":{word}@" for url in owner_urls if (word := parse_url(url).get("password"))}
        self.inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in _WITHHELD
            and (name == "CW_HOME" or not name.startswith("CW_"))
            and not any(secret in value for secret in secrets if secret)
        }
        self._bus = {"CW_CONFIG": str(location.config_path), "CW_DATABASE_URL": session_url}
        if "CW_HOME" in self.inherited:
            self._bus["CW_HOME"] = str(self.home.path.parent)

    def folder(self, seat: Seat) -> Path:
        return seat.dir or self.location.config_path.parent

    def environment(
        self, name: str, seat: Seat, session: int, token: str, conversation: str | None
    ) -> dict[str, str]:
        environment = self.inherited | seat.env | self._bus
        environment["PATH"] = f"{self.home.bin}{os.pathsep}{environment.get('PATH', os.defpath)}"
        environment |= {"CW_SEAT": name, "CW_TOKEN": token}
        environment[SESSION_MARK] = session_mark(self.home, session)
        if seat.engine:
            environment["CW_LAUNCH"] = json.dumps(
                {
                    "engine": seat.engine,
                    "args": seat.args,
                    "conversation": conversation,
                    "folder": str(self.home.seat_folder(name)),
                    "nudge_socket": str(self.home.nudge_socket(session)),
                }
            )
        return environment
