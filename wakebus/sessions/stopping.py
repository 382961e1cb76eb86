"""Ending sessions from the command line. It needs no listener, since that may be what is broken."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from wakebus.base.errors import TimedOut, Unreachable
from wakebus.base.processes import Process, end_family
from wakebus.client.bus import Bus
from wakebus.client.control import Stopped
from wakebus.db.calls import call
from wakebus.db.connection import Connection
from wakebus.db.doorbell import Doorbell
from wakebus.home.location import Location
from wakebus.home.session_notes import SessionNote, notes_of
from wakebus.sessions.launch import session_mark
from wakebus.sessions.leftovers import describe_ended, end_leftovers, find_leftovers

_LISTENER_PATIENCE = 10
_KILLED = -15


def _end_processes(location: Location, sessions: dict[int, Process]) -> None:
    def end(session: int) -> None:
        end_family(sessions[session], session_mark(location.home, session))

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(end, sessions))


def end_noted_sessions(
    location: Location, wanted: Callable[[SessionNote], bool]
) -> list[SessionNote]:
    """For when the database cannot be asked."""
    notes = [n for n in notes_of(location.config_path) if wanted(n) and n.process.is_alive()]
    _end_processes(location, {note.session: note.process for note in notes})
    return notes


def _end_revoked(connection: Connection, location: Location) -> list[str]:
    rows = call(connection, "running_sessions", [location.host])
    revoked = {
        session: (seat, Process(pid, birth))
        for session, seat, _, pid, birth, is_revoked, _ in rows
        if is_revoked and pid
    }
    _end_processes(location, {session: process for session, (_, process) in revoked.items()})
    for session in revoked:
        call(connection, "end_session", [session, _KILLED])
    return sorted(seat for seat, _ in revoked.values())


def _booted(connection: Connection, host: str) -> list[tuple[str, int | None, str]]:
    rows = call(connection, "running_sessions", [host])
    return [(seat, pid, birth) for _, seat, origin, pid, birth, *_ in rows if origin != "connect"]


def drain_sessions(
    connection: Connection,
    location: Location,
    say: Callable[[str], object],
    was_interrupted: Callable[[], bool],
) -> None:
    if booted := _booted(connection, location.host):
        say(f"Waiting for {', '.join(sorted(seat for seat, _, _ in booted))} to finish.")
    while alive := [
        process
        for _, pid, birth in _booted(connection, location.host)
        if pid and (process := Process(pid, birth)).is_alive()
    ]:
        if was_interrupted():
            return
        call(connection, "revoke_booted", [location.host, True])
        _end_revoked(connection, location)
        alive[0].wait(0.25)
    # Only the listener knows their exit statuses, so give it a moment to record them.
    for _ in range(20):
        if not _booted(connection, location.host):
            return
        time.sleep(0.1)


def end_booted_sessions(connection: Connection, location: Location) -> list[str]:
    """Returns the seats whose sessions were cut short."""
    ended: list[str] = []
    # Again if the listener was in the middle of a boot.
    for _ in range(20):
        call(connection, "revoke_booted", [location.host, False])
        ended += _end_revoked(connection, location)
        if not _booted(connection, location.host):
            break
        time.sleep(0.1)
    return ended


def _revoke(bus: Bus, location: Location | None, seat: str | None) -> list[Stopped]:
    if location:
        try:
            with bus.transaction() as connection:
                connection.execute("SET LOCAL lock_timeout = '1s'")
                return bus.control.stop(seat)
        except Unreachable:
            # A session's open transaction may hold its seat's lock, and ends with its process.
            end_noted_sessions(location, lambda note: seat in (None, note.seat))
    return bus.control.stop(seat)


def emergency_stop(bus: Bus, location: Location | None, seat: str | None) -> list[str]:
    """Returns the seats that were stopped, once their processes have ended on every host."""
    stopped = _revoke(bus, location, seat)
    if location:
        _end_revoked(bus.caller.connection, location)

    left = {entry.session: entry for entry in stopped if entry.session}
    deadline = time.monotonic() + _LISTENER_PATIENCE
    with closing(Doorbell(bus.caller.listen_url)) as doorbell:
        while left:
            running = {
                row[0]
                for host in {entry.host for entry in left.values()}
                for row in call(doorbell.connection, "running_sessions", [host])
            }
            left = {session: entry for session, entry in left.items() if session in running}
            if left and time.monotonic() > deadline:
                places = ", ".join(f"{e.seat} (pid {e.pid} on {e.host})" for e in left.values())
                raise TimedOut(
                    f"Paused, and the tokens are revoked, but no listener has ended {places}. "
                    "Run `cw stop` on that host."
                )
            if left:
                doorbell.wait(deadline - time.monotonic())
    return [entry.seat for entry in stopped]


def stop_seats(
    location: Location | None, seat: str | None, say: Callable[[str], object]
) -> list[str]:
    """`emergency_stop`, and what earlier sessions left. With no database it ends what it can."""
    # Found first, since the listener also ends them when it hears of the stop.
    leftovers = find_leftovers(location, [seat] if seat else None) if location else []
    try:
        with Bus.connect() as bus:
            return emergency_stop(bus, location, seat)
    except Unreachable as error:
        if not location:
            raise
        ended = end_noted_sessions(location, lambda note: seat in (None, note.seat))
        raise Unreachable(
            f"{error}\nEnded {len(ended)} sessions on this host, but could not pause their seats."
        ) from None
    finally:
        if location and leftovers:
            end_leftovers(location.home, leftovers)
            say(describe_ended(leftovers))
