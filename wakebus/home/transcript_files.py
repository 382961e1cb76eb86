"""Where the transcripts of booted engine sessions are, and reading them."""

from pathlib import Path

from wakebus.base.text import printable
from wakebus.home.log_tail import follow
from wakebus.home.paths import Home


def transcript_file(seat_folder: Path, session: int) -> Path:
    return seat_folder / "transcripts" / f"{session}.log"


def readable_log(home: Home, seat: str, session: int) -> Path:
    """A command seat has no transcript, so this is its output."""
    transcript = transcript_file(home.seat_folder(seat), session)
    return transcript if transcript.exists() else home.session_log(seat, session)


def read_transcript(home: Home, seat: str, session: int, last_lines: int | None = None) -> str:
    """Empty if the session did not run on this host, or its log has been pruned."""
    return printable("".join(follow(readable_log(home, seat, session), last_lines, lambda: False)))
