"""What a session's process is started with, by the listener and by `cw connect` alike."""

import json
import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from wakebus.base.processes import SESSION_MARK
from wakebus.base.python_command import python_module
from wakebus.config.notify import secret_variables, url_variables
from wakebus.config.settings import Config, Seat
from wakebus.home.location import Location
from wakebus.home.paths import Home, private_folder, write_private
from wakebus.sessions.commit_naming import CommitNaming
from wakebus.sessions.environment import child_environment, inheritable
from wakebus.sessions.worktrees import ask_for_worktree

_OUTER_TERMINAL = {"TMUX", "TMUX_PANE", "STY", "WINDOW"}


def session_mark(home: Home, session: int) -> str:
    """Every process of a session inherits this, which is how `cw stop` finds them all."""
    return f"{home.path}#{session}"


def tmux_target_file(home: Home, seat: str) -> Path:
    return home.seat_folder(seat) / "tmux.json"


def _cw_script() -> str:
    # A session's runner may serve MCP itself. It then names a stub that hands the pipes to it.
    stub = f'exec {shlex.quote(sys.executable)} -I -S "$CW_MCP_STUB"'
    return (
        "#!/bin/sh\n"
        f'[ "$*" = mcp ] && [ -n "$CW_MCP_STUB" ] && {stub}\n'
        f'exec {shlex.join(python_module("wakebus"))} "$@"\n'
    )


class Launcher:
    def __init__(self, location: Location, config: Config, session_url: str) -> None:
        self.location = location
        self.config = config
        self.home = location.home
        # A folder of its own, so that our Python does not shadow the agent's on its PATH.
        shim = _cw_script()
        if not (path := self.home.bin / "cw").exists() or path.read_text() != shim:
            write_private(path, shim, 0o700)

        withheld = secret_variables(config.seats.values())
        self._inherited = {
            name: value
            for name, value in inheritable(location, os.environ).items()
            if name not in withheld
        }
        self._outside_terminal = {
            name: value for name, value in self._inherited.items() if name not in _OUTER_TERMINAL
        }
        self._session_url = session_url
        self._usual_folder = location.config_path.parent
        self._commit_naming = CommitNaming(self.home)

    def folder(self, seat: Seat) -> Path:
        return seat.dir or self._usual_folder

    def terminal_folder(self, session: int) -> str:
        """A tmux or screen server runs every window as whoever started it, so none is shared."""
        folder = f"{self.home.terminals}/{session}"
        try:
            return folder if os.access(folder, os.F_OK) else str(private_folder(Path(folder)))
        except OSError:  # a full disk; given a missing folder, tmux would use the operator's
            return str(self.home.sockets)

    def _with_own_terminals(self, session: int) -> dict[str, str]:
        folders = dict.fromkeys(("TMUX_TMPDIR", "SCREENDIR"), self.terminal_folder(session))
        return self._outside_terminal | folders

    def nudge_environment(self, name: str, seat: Seat, pid: int) -> dict[str, str]:
        # CW_SEAT without a token is refused, so a nudge command cannot act as the operator.
        identity = {"CW_SEAT": name, "CW_PID": str(pid)}
        return child_environment(self.location, seat, self._inherited) | identity

    def environment(
        self, name: str, seat: Seat, session: int, token: str, conversation: str | None
    ) -> dict[str, str]:
        inherited = (
            self._inherited | url_variables(seat, os.environ)
            if seat.human
            else self._with_own_terminals(session)
        )
        environment = child_environment(self.location, seat, inherited)
        environment |= {"CW_SEAT": name, "CW_TOKEN": token, "CW_DATABASE_URL": self._session_url}
        environment[SESSION_MARK] = session_mark(self.home, session)
        max_turn = seat.max_turn or self.config.max_turn
        if name in self.config.seats and not seat.human:  # and so no canary
            folder = self.folder(seat)
            environment |= self._commit_naming.variables(name, folder, environment)
            environment |= ask_for_worktree(self.home, seat, folder, max_turn)
        if seat.engine:
            environment["CW_LAUNCH"] = json.dumps(
                {
                    "engine": seat.engine,
                    "args": seat.args,
                    "conversation": conversation,
                    "folder": str(self.home.seat_folder(name)),
                    "nudge_socket": str(self.home.nudge_socket(session)),
                    "max_turn": max_turn.total_seconds(),
                    "prices": {model: asdict(it) for model, it in self.config.prices.items()},
                    "approvals": seat.approvals,
                    "role": seat.role,
                },
                default=str,  # for the prices, which are Decimals
            )
        return environment
