"""Processes that outlived their session, such as a server that an agent started."""

import shutil
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil

from wakebus.base.processes import SESSION_MARK, end_marked, marked_processes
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


def _started_by_agents(home: Home) -> list[Leftover]:
    found = []
    for process, environment in marked_processes():
        home_path, _, session = environment[SESSION_MARK].rpartition("#")
        if home_path == str(home.path) and session.isdigit() and NOTIFY_MARK not in environment:
            with suppress(psutil.Error):
                seat = environment.get("CW_SEAT", "")
                found.append(Leftover(seat, int(session), process.pid, process.name()))
    return found


def find_leftovers(location: Location, seats: Container[str] | None = None) -> list[Leftover]:
    """Those of some seats or of all, on this host. It needs no database."""
    found = _started_by_agents(location.home)
    live = {note.session for note in notes_of(location.config_path) if note.process.is_alive()}
    return sorted(
        it for it in found if it.session not in live and (seats is None or it.seat in seats)
    )


def end_leftovers(home: Home, leftovers: list[Leftover]) -> None:
    """Goes by their sessions' marks, so it also ends what they have started since."""
    marks = {session_mark(home, leftover.session) for leftover in leftovers}
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(end_marked, marks))


def describe_ended(leftovers: list[Leftover]) -> str:
    names = sorted({f"{printable(it.name)} ({printable(it.seat)})" for it in leftovers})
    return f"Ended what earlier sessions had left running: {', '.join(names)}."


def remove_unused_terminal_folders(location: Location, before_session: int | None = None) -> None:
    """One that is in use must stay, or tmux would fall back to the operator's server."""
    home = location.home
    in_use = {leftover.session for leftover in _started_by_agents(home)}
    in_use |= {note.session for note in notes_of(location.config_path)}
    for folder in home.terminals.glob("[0-9]*"):
        session = int(folder.name)
        if session not in in_use and (before_session is None or session < before_session):
            shutil.rmtree(folder, ignore_errors=True)
