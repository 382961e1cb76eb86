"""`cw connect`: giving a seat to a process that a person started."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from wakebus.base.errors import BadUsage, Refused, Unreachable
from wakebus.base.processes import Process
from wakebus.base.text import suggestion
from wakebus.client.bus import Bus
from wakebus.config.settings import Config, Seat
from wakebus.db.calls import call
from wakebus.db.session_role import session_url
from wakebus.home.location import Location
from wakebus.home.paths import private_folder, write_private
from wakebus.home.session_notes import SessionNote
from wakebus.sessions.launch import Launcher, tmux_target_file

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
_ONLY_REPORTS = re.compile(r"\s*($|(echo|printf|pwd|true|exit)\b(?!.*\bcw ))")


def seat_settings(config: Config, name: str) -> Seat:
    if name not in config.seats:
        raise Refused(f"This host has no seat named {name!r}. {suggestion(name, config.seats)}")
    return config.seats[name]


def _program_names(process: psutil.Process) -> set[str]:
    # The second word is the script, when the first is node or another interpreter.
    return {process.name(), *(Path(word).stem.lstrip("-") for word in process.cmdline()[:2])}


def _is_one_command_shell(process: psutil.Process) -> bool:
    options = (word for word in process.cmdline()[1:4] if word[:1] == "-" and word[:2] != "--")
    return process.name() in _SHELLS and any("c" in option for option in options)


def _ends_after_connecting(shell: psutil.Process) -> bool:
    _, found, rest = " ".join(shell.cmdline()).partition(" connect ")
    later_commands = re.split(r";|&&|\|\||\n", rest)[1:]
    return bool(found) and all(_ONLY_REPORTS.match(command) for command in later_commands)


def agent_above(engines: list[str]) -> psutil.Process | None:
    """The agent that is running this command, through the throwaway shell that agents use."""
    process, is_throwaway = psutil.Process().parent(), False
    while process and _is_one_command_shell(process):
        is_throwaway |= _ends_after_connecting(process)
        process = process.parent()
    return process if process and (is_throwaway or _program_names(process) & set(engines)) else None


class Lease:
    def __init__(self, bus: Bus, location: Location, name: str, seat: Seat, pid: int) -> None:
        self.location, self.name, self.seat = location, name, seat
        process = Process.of(pid)
        _reclaim_if_dead(bus, location, name)
        in_tmux = seat.tmux and "TMUX" in os.environ and "TMUX_PANE" in os.environ
        [(self.session, self.token, self.conversation)] = bus.caller.call(
            "connect_seat", name, location.host, *process, False
        )
        self.note = SessionNote(str(location.config_path), name, self.session, "connect", *process)
        self.note.save()
        if in_tmux:
            target = os.environ["TMUX"].rsplit(",", 2)[0], os.environ["TMUX_PANE"]
            write_private(tmux_target_file(location.home, name), json.dumps(target))
            self._report_nudgeable()

    def attach_to_agent(self, attach: Callable[[int, str], bool]) -> bool:
        """Makes the running agent that holds this lease nudgeable, if its engine allows."""
        self.location.home.create()
        path = str(self.location.home.nudge_socket(self.session))
        if not attach(self.note.pid, path):
            return False
        self._report_nudgeable()
        return True

    def _report_nudgeable(self) -> None:
        with Bus.connect(self.location.url, token=self.token) as as_seat:
            as_seat.session.report(nudgeable=True)

    def environment(self, launcher: Launcher) -> dict[str, str]:
        self.location.home.create()
        private_folder(self.location.home.seat_folder(self.name))
        return launcher.environment(
            self.name, self.seat, self.session, self.token, self.conversation
        )


def _reclaim_if_dead(bus: Bus, location: Location, name: str) -> None:
    """The listener does this too, but it may not be running."""
    connection = bus.caller.connection
    if any(listener.host == location.host for listener in bus.listeners()):
        return
    for session, seat, origin, pid, birth, *_ in call(
        connection, "running_sessions", [location.host]
    ):
        if seat == name and pid and not (process := Process(pid, birth)).is_alive():
            by_itself = origin == "connect" and process.is_of_this_boot
            call(connection, "end_session", [session, 0 if by_itself else None])


def make_launcher(bus: Bus, config: Config, location: Location) -> Launcher:
    if not bus.caller.is_owner:
        raise Refused(f"You are already the seat {bus.seat}. To leave it, run: cw disconnect")
    url = session_url(bus.caller.connection, location.listen_url, config.session_database)
    return Launcher(location, config, url)


def engine_crashed(status: int) -> bool:
    """An engine that would not open, or a closed window, must not fail the seat's requests."""
    return (-status if status < 0 else status - 128) > signal.SIGINT


def run_in_foreground(
    bus: Bus,
    lease: Lease,
    launcher: Launcher,
    argv: list[str],
    folder: Path | None,
    crashed: Callable[[int], bool] = bool,
) -> int:
    """Runs the command as the seat, and ends the session with its exit status."""
    bus.close()  # no seat keeps a standing connection
    status = 0
    try:
        child = subprocess.Popen(argv, cwd=folder, env=lease.environment(launcher))
        # The terminal sends Ctrl-C to the child itself.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: child.send_signal(received))
        status = child.wait()
    except OSError as error:
        raise BadUsage(f"Cannot run {error.filename}: {error.strerror}.") from None
    finally:
        lease.note.remove()
        with suppress(Unreachable):  # the listener then reclaims the lease
            call(
                bus.caller.connection,
                "end_session",
                [lease.session, status if crashed(status) else 0],
            )
    return status if status >= 0 else 128 - status
