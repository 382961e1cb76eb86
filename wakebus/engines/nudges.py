"""The Unix socket on which a session hears nudges: one datagram of wake text each."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_BYTES = 65536


@contextmanager
def claimed(path: str) -> Iterator[str]:
    """A socket's path, free at the start and cleared away at the end."""
    Path(path).unlink(missing_ok=True)
    try:
        yield path
    finally:
        Path(path).unlink(missing_ok=True)


@contextmanager
def bound(path: str) -> Iterator[socket.socket]:
    with claimed(path), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        listening.bind(path)
        yield listening


def receive(listening: socket.socket) -> str:
    return listening.recv(MAX_BYTES).decode()


def send(path: str, text: str) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sending:
        sending.setblocking(False)
        sending.sendto(text.encode(), path)
