"""Bringing a host's part of the bus up and down."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from wakebus.base.code_version import code_version
from wakebus.base.errors import BadUsage, Refused, Unreachable
from wakebus.config.settings import Config
from wakebus.db.calls import call
from wakebus.db.connection import Connection, connect
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.db.schema import migrate, schema_state
from wakebus.home.location import Location
from wakebus.home.paths import Home
from wakebus.home.session_notes import note_above
from wakebus.host import daemons
from wakebus.sessions.stopping import drain_sessions, end_booted_sessions, end_noted_sessions

Say = Callable[[str], object]
# Tells the supervisor that the stop is planned. Returns a warning, if there is one.
AnnounceStop = Callable[[Location], str | None]


def refuse_inside_session() -> None:
    """An agent that edits wakebus.yaml must not be able to apply it."""
    if os.environ.get("CW_TOKEN") or os.environ.get("CW_SEAT") or note_above():
        raise Refused("Only an operator can do this, and you are inside a seat's session.")


def administrator_message(statement: str) -> str:
    return (
        "This database role may not create the role that sessions use. Have an administrator "
        f"run the SQL below, then run: cw db migrate\n\n{statement}"
    )


def prepare_database(location: Location) -> None:
    """Starts the embedded Postgres and installs the schema. A shared one is not upgraded here."""
    if location.embedded:
        EmbeddedPostgres(location.home).start()
    with closing(connect(location.url)) as connection:
        state = schema_state(connection)
        if state == "outdated" and not location.embedded:
            raise Refused("The database is from an older release of wakebus. Run: cw db migrate")
        if state != "current" and (left := migrate(connection, only_if_missing=state == "missing")):
            raise Refused(administrator_message(left))


def check_seats(config: Config, path: Path, say: Say) -> None:
    for name, seat in config.seats.items():
        folder = seat.dir or path.parent
        if not folder.is_dir():
            raise BadUsage(
                f"{path}: seats.{name}.dir: {folder} is no folder. Make it, or mend dir."
            )
        # Only a warning: the program may be installed later, and its mail waits until then.
        for setting in ("command", "notify", "nudge"):
            if argv := getattr(seat, setting):
                program = str(folder / argv[0]) if "/" in argv[0] else argv[0]
                if program != "cw" and not shutil.which(program, path=seat.env.get("PATH")):
                    say(f"Warning: seats.{name}.{setting}: {program} is missing or not executable.")


@contextmanager
def _one_at_a_time(home: Home) -> Iterator[None]:
    home.create()
    with (home.path / "up.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def up(config: Config, location: Location, say: Say, *, monitor: bool, restart: bool) -> None:
    home = location.home
    check_seats(config, location.config_path, say)
    applied = Location.applied(location.config_path)
    if (
        applied
        and not applied.is_same_bus(location)
        and daemons.find_daemon(applied.home, "listener")
    ):
        raise Refused("The name, host or database has changed. Run `cw down`, then `cw up`.")

    with _one_at_a_time(home):
        location.claim_home()
        prepare_database(location)
        if daemons.find_daemon(home, "listener") and not restart:
            restart = daemons.ask_listener(home, "code")["digest"] != code_version()["digest"]
        if restart and daemons.stop_daemon(home, "listener"):
            say("Restarting the listener on the code that is installed. Sessions go on.")

        if daemons.find_daemon(home, "listener"):
            changes = daemons.ask_listener(home, "reload")
            summary = "Applied the file." if changes else "Already up, and nothing has changed."
        else:
            changes, restart = daemons.start_listener(location), True
            summary = f"{config.name} is up on the host {location.host}."
        for change in changes:
            say(f"{change[0].upper()}{change[1:]}.")

        if monitor:
            if changes or restart:
                daemons.stop_daemon(home, "monitor")
            if not daemons.find_daemon(home, "monitor"):
                daemons.start_monitor(location)
        say(summary)


def _stand_supervisor_down(location: Location, say: Say, announce_stop: AnnounceStop) -> None:
    if warning := announce_stop(location):
        say(f"Warning: {warning}")
    daemons.stop_daemon(location.home, "monitor")


def _take_host_down(connection: Connection, location: Location) -> bool:
    """False if its name is another home's, whose sessions are not ours to end."""
    return bool(call(connection, "set_host_down", [location.host, location.home.identity(), True]))


def down(location: Location, say: Say, *, drain: bool, announce_stop: AnnounceStop) -> None:
    home = location.home
    if drain:  # outside the lock, so that a plain `cw down` can cut it short
        with suppress(Unreachable), closing(connect(location.listen_url)) as connection:
            if _take_host_down(connection, location):
                drain_sessions(connection, location, say)

    with _one_at_a_time(home):
        try:
            with closing(connect(location.listen_url)) as connection:
                # First, so that the supervisor takes all that follows for a planned stop.
                is_ours = _take_host_down(connection, location)
                _stand_supervisor_down(location, say, announce_stop)
                ended = end_booted_sessions(connection, location) if is_ours else []
        except Unreachable:
            _stand_supervisor_down(location, say, announce_stop)
            notes = end_noted_sessions(location, lambda note: note.origin != "connect")
            with home.interrupted.open("a") as file:
                file.writelines(f"{note.session}\n" for note in notes)
            ended = sorted(note.seat for note in notes)
        if ended:
            say(f"Ended the sessions of {', '.join(ended)}. Their requests go on at `cw up`.")
        was_up = daemons.stop_daemon(home, "listener")
        was_up |= location.embedded and EmbeddedPostgres(home).stop()
        location.forget()
    say(f"{home.path.name} is down." if was_up else f"{home.path.name} was not up.")
