"""The process behind an engine seat's session. The listener and `cw connect` start it."""

import sys
from collections.abc import Iterable
from dataclasses import replace

from wakebus.base.errors import WakebusError
from wakebus.engines import headless, interactive, load
from wakebus.engines.interface import Launch
from wakebus.engines.prices import load_price_list
from wakebus.mcp.seat import connection
from wakebus.sessions.worktree_start import enter_worktree


def preload(engine_names: Iterable[str]) -> None:
    """Imports what sessions of these engines need, for a process that will fork them."""
    for name in engine_names:
        load(name)
    load_price_list()


def main(relay: int | None = None) -> int:
    """Runs the session that the environment describes, and returns its exit status.

    `relay` is a forked runner's socket to the listener. See `Limits`.
    """
    try:
        return _run(Launch.from_environment(), relay)
    except WakebusError as error:
        print(f"cw: {error}", file=sys.stderr)
        return error.exit_status


def _run(launch: Launch, relay: int | None) -> int:
    kind = load(launch.engine)
    writable = enter_worktree(connection.share, kind.wiring_files)
    engine = kind(replace(launch, writable=writable))
    if "--interactive" in sys.argv:
        return interactive.run(engine)
    return headless.run(engine, sys.stdin.read(), relay)
