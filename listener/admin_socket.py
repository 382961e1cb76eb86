"""The socket on which `cw up` asks a running listener to do something, and hears how it went."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress

from wakebus.home.paths import Home
from wakebus.host.daemons import outcome_of
from wakebus.listener.events import Events


def serve_admin_socket(
    events: Events, home: Home, commands: dict[str, Callable[[], object]]
) -> None:
    home.admin_socket.unlink(missing_ok=True)
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(home.admin_socket))
    server.listen()

    def answer() -> None:
        with suppress(OSError), server.accept()[0] as client:
            client.settimeout(1)
            if command := commands.get(client.recv(64).decode(errors="replace")):
                client.sendall(json.dumps(outcome_of(command)).encode())

    events.watch(server.fileno(), answer)
