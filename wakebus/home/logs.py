"""The logs of the processes that wakebus starts."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from wakebus.base.redaction import HIDDEN, secret_forms

KEPT_PER_SEAT = 20

_RELAY = str(Path(__file__).with_name("log_relay.py"))


def relay_command(log: Path) -> list[str]:
    return [sys.executable, "-I", "-S", _RELAY, str(log)]


def hidden_texts(environment: Mapping[str, str]) -> list[bytes]:
    """The arguments of a `SecretFilter` for that environment's secrets."""
    forms = (form for form in secret_forms(environment) if "\0" not in form)
    return [os.fsencode(text) for text in (HIDDEN, *forms)]


def start_relay(
    output: IO[bytes] | None, log: Path, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Takes the pipe over, and copies it to the log without the secrets of `environment`."""
    assert output
    reader, writer = os.pipe()
    with output, os.fdopen(writer, "wb") as secrets:
        try:
            relay = subprocess.Popen(
                [*relay_command(log), str(reader)],
                stdin=output,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
                pass_fds=[reader],
                start_new_session=True,
            )
        finally:
            os.close(reader)
        secrets.write(b"\0".join(hidden_texts(environment or {})))
    return relay


def session_logs(folder: Path) -> list[Path]:
    """A seat's logs, oldest first."""
    return sorted((log for log in folder.glob("*.log") if log.stem.isdigit()), key=_session)


def _session(log: Path) -> int:
    return int(log.stem)


def newest_logged_session(logs: Path) -> int:
    return max(
        (_session(log) for log in logs.glob("seats/*/*.log") if log.stem.isdigit()), default=0
    )


def prune_session_logs(folder: Path) -> None:
    with suppress(OSError):
        for log in session_logs(folder)[:-KEPT_PER_SEAT]:
            log.unlink()
            log.with_suffix(".log.1").unlink(missing_ok=True)
