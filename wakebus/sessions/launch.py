"""What a session's process is started with, by the listener and by `cw connect` alike."""

import json
import os
import shlex
from pathlib import Path

from wakebus.base.processes import SESSION_MARK
from wakebus.base.python_command import python_module
from wakebus.config.settings import Seat
from wakebus.home.location import Location
from wakebus.home.paths import Home, write_private
from wakebus.sessions.environment import child_environment, inheritable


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

        self._inherited = inheritable(location, os.environ)
        self._session_url = session_url

    def folder(self, seat: Seat) -> Path:
        return seat.dir or self.location.config_path.parent

    def nudge_environment(self, name: str, seat: Seat, pid: int) -> dict[str, str]:
        # CW_SEAT without a token is refused, so a nudge command cannot act as the operator.
        identity = {"CW_SEAT": name, "CW_PID": str(pid)}
        return child_environment(self.location, seat, self._inherited) | identity

    def environment(
        self, name: str, seat: Seat, session: int, token: str, conversation: str | None
    ) -> dict[str, str]:
        environment = child_environment(self.location, seat, self._inherited)
        environment |= {"CW_SEAT": name, "CW_TOKEN": token, "CW_DATABASE_URL": self._session_url}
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
