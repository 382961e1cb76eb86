"""Processes that outlived their session, such as a server that an agent started."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil

from wakebus.base.processes import SESSION_MARK, Process, end_family, marked_processes
from wakebus.base.text import printable
from wakebus.home.location import Location
from wakebus.home.paths import Home
from wakebus.home.session_notes import notes_of
from wakebus.sessions.environment import NOTIFY_MARK
from wakebus.sessions.launch import session_mark


class Leftover(NamedTuple):
    seat: str
    session: int
    pid: int
    name: str  # the program's name only, since its arguments may hold a secret


def _started_by_agents(home: Home) -> dict[Process, Leftover]:
    found = {}
    for process, environment in marked_processes():
        home_path, _, session = environment[SESSION_MARK].rpartition("#")
        if home_path == str(home.path) and session.isdigit() and NOTIFY_MARK not in environment:
            with suppress(psutil.Error):
                seat = environment.get("CW_SEAT", "")
                leftover = Leftover(seat, int(session), process.pid, process.name())
                found[Process.of(process.pid)] = leftover
    return found


def _leftovers(location: Location) -> dict[Process, Leftover]:
    found = _started_by_agents(location.home)
    live = {note.session for note in notes_of(location.config_path) if note.process.is_alive()}
    return {process: it for process, it in found.items() if it.session not in live}


def find_leftovers(location: Location) -> list[Leftover]:
    """On this host. It needs no database."""
    return sorted(_leftovers(location).values())


def end_leftovers(location: Location, seat: str | None = None) -> list[Leftover]:
    """Ends those of one seat, or of all."""
    wanted = {
        process: it for process, it in _leftovers(location).items() if seat in (None, it.seat)
    }

    def end(process: Process) -> None:
        end_family(process, session_mark(location.home, wanted[process].session))

    # Ending a session's oldest process ends the younger ones too, since they carry its mark.
    newest_first = sorted(wanted, key=lambda process: process.born_at, reverse=True)
    oldest = {wanted[process].session: process for process in newest_first}
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(end, oldest.values()))
    return sorted(wanted.values())


def describe_ended(leftovers: list[Leftover]) -> str:
    names = sorted({f"{printable(it.name)} ({printable(it.seat)})" for it in leftovers})
    return f"Ended what earlier sessions had left running: {', '.join(names)}."


def remove_unused_terminal_folders(location: Location, before_session: int | None = None) -> None:
    """One that is in use must stay, or tmux would fall back to the operator's server."""
    home = location.home
    in_use = {leftover.session for leftover in _started_by_agents(home).values()}
    in_use |= {note.session for note in notes_of(location.config_path)}
    for folder in home.terminals.glob("[0-9]*"):
        session = int(folder.name)
        if session not in in_use and (before_session is None or session < before_session):
            shutil.rmtree(folder, ignore_errors=True)
