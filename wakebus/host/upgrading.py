"""What becomes of running sessions when the schema has changed under them."""

from contextlib import closing

from wakebus.client.caller import SCHEMA_VERSION
from wakebus.config.settings import Config
from wakebus.db.calls import call
from wakebus.db.connection import connect
from wakebus.home.location import Location
from wakebus.home.paths import write_private
from wakebus.home.session_notes import notes_of
from wakebus.sessions.stopping import end_noted_sessions


def interrupt_outdated_sessions(config: Config, location: Location) -> list[str]:
    """For a listener that is about to start. Returns what to tell the operator.

    An engine's runner and MCP server keep the client that they started with, which refuses a newer
    schema. A command goes on, since each `cw` that it runs is the new one.
    """
    marker = location.home.path / "schema-of-sessions"
    if marker.exists() and marker.read_text() == str(SCHEMA_VERSION):
        return []
    engines = {name for name, seat in config.seats.items() if seat.engine}
    ended = end_noted_sessions(location, lambda n: n.seat in engines and n.origin == "boot")
    with closing(connect(location.url)) as connection:
        for note in ended:
            call(connection, "end_session", [note.session, None])
    write_private(marker, str(SCHEMA_VERSION))
    return [f"interrupted {note.seat} for the upgrade. Its work goes on" for note in ended] + [
        f"the connected session of {note.seat} runs the old release. Close it and connect again"
        for note in notes_of(location.config_path)
        if note.seat in engines and note.process.is_alive()
    ]
