"""The logs of the processes that wakebus starts."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

KEPT_PER_SEAT = 20

_RELAY = str(Path(__file__).with_name("log_relay.py"))


def relay_command(log: Path) -> list[str]:
    return [sys.executable, "-I", "-S", _RELAY, str(log)]


def start_relay(process: subprocess.Popen[bytes], log: Path) -> subprocess.Popen[bytes]:
    """Sends the process's piped output to the log, for as long as the process lives."""
    assert process.stdout
    with process.stdout:
        return subprocess.Popen(
            relay_command(log),
            stdin=process.stdout,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            cwd="/",
            start_new_session=True,
        )


def session_logs(folder: Path) -> list[Path]:
    """A seat's logs, oldest first."""
    return sorted((log for log in folder.glob("*.log") if log.stem.isdigit()), key=_session)


def _session(log: Path) -> int:
    return int(log.stem)


def prune_session_logs(folder: Path) -> None:
    with suppress(OSError):
        for log in session_logs(folder)[:-KEPT_PER_SEAT]:
            log.unlink()
            log.with_suffix(".log.1").unlink(missing_ok=True)
