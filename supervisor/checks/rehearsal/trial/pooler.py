"""Stands in for a pooler in transaction mode, which accepts LISTEN and delivers nothing."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

_SOCKET = ".s.PGSQL.5432"
_NOTIFICATION, _BACKEND_KEY = b"A", b"K"


def start_pooler(url: str, folder: Path) -> str:
    """In front of a Postgres on a Unix socket. Returns the URL that goes through it."""
    folder.mkdir()
    listening = socket.create_server(str(folder / _SOCKET), family=socket.AF_UNIX)
    postgres = f"{conninfo_to_dict(url)['host']}/{_SOCKET}"

    def accept() -> None:
        while True:
            client, server = listening.accept()[0], socket.socket(socket.AF_UNIX)
            server.connect(postgres)
            for relay in (_pass_requests, _pass_responses):
                threading.Thread(target=relay, args=(client, server), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return make_conninfo(url, host=str(folder))


def _pass_requests(client: socket.socket, server: socket.socket) -> None:
    with suppress(OSError):
        while data := client.recv(1 << 16):
            server.sendall(data)
        server.shutdown(socket.SHUT_WR)


def _pass_responses(client: socket.socket, server: socket.socket) -> None:
    with suppress(OSError), client, server, server.makefile("rb") as responses:
        while header := responses.read(5):
            kind, body = header[:1], responses.read(int.from_bytes(header[1:]) - 4)
            if kind == _BACKEND_KEY:  # A pooler makes up the pid.
                body = (1).to_bytes(4) + body[4:]
            if kind != _NOTIFICATION:
                client.sendall(header + body)
