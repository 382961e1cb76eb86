"""`cw listen`."""

import json
import logging
import os
import socket
from contextlib import suppress

import click

from wakebus.home.location import AS_APPLIED, applied_copy, require_config
from wakebus.home.session_notes import refuse_inside_session
from wakebus.host.daemons import outcome_of, take_listener_lock, unpack
from wakebus.host.database import prepare_database
from wakebus.host.upgrading import interrupt_outdated_sessions
from wakebus.listener.config_loader import load_apart
from wakebus.listener.loop import Listener


def _tell_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)


@click.command()
@click.option("--ready-fd", type=int, hidden=True)
def listen(ready_fd: int | None) -> None:
    """Run the listener in the foreground, as a service manager would.

    SIGHUP applies a changed wakebus.yaml. Stopping it leaves sessions running.

    \b
    Example:
      cw listen
    """
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.raiseExceptions = False  # a log that cannot be written must not stop the waking
    started: list[Listener] = []
    locks = []  # kept until this process ends

    def start() -> list[str]:
        refuse_inside_session()
        copy = applied_copy(path := require_config())
        loaded = load_apart(path, copy if AS_APPLIED in os.environ and copy.exists() else None)
        locks.append(take_listener_lock(loaded.location.home))
        loaded.location.claim_home()
        prepare_database(loaded.location)
        interrupted = interrupt_outdated_sessions(loaded.config, loaded.location)
        for line in interrupted:
            logging.warning("%s", line)
        started.append(Listener(loaded))
        return interrupted + started[0].changes

    outcome = outcome_of(start)
    if ready_fd is not None:
        with suppress(OSError), os.fdopen(ready_fd, "w") as pipe:
            json.dump(outcome, pipe)
    unpack(outcome)
    _tell_systemd("READY=1")
    started[0].serve(on_probe=lambda: _tell_systemd("WATCHDOG=1"))
