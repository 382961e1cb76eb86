"""Makes an agent nudgeable after `cw connect` was typed inside it."""

import os
import subprocess
from pathlib import Path

from wakebus.engines import load, names, relay


def attach(agent: int, nudge_socket: str) -> bool:
    """Whether a relay now listens on `nudge_socket`. It ends when the process `agent` does."""
    engine = next((name for name in names() if load(name).waker(agent, os.environ)), None)
    if engine is None:
        return False
    Path(nudge_socket).unlink(missing_ok=True)
    started = subprocess.Popen(
        [*relay.command(engine, nudge_socket), str(agent)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert started.stdout
    with started.stdout:
        return bool(started.stdout.readline())
