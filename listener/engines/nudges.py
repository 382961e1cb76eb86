"""The Unix socket on which a session hears nudges: one datagram of wake text each."""

import socket

MAX_BYTES = 65536


def bind(path: str) -> socket.socket:
    listening = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listening.bind(path)
    return listening


def receive(listening: socket.socket) -> str:
    return listening.recv(MAX_BYTES).decode()


def send(path: str, text: str) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sending:
        sending.setblocking(False)
        sending.sendto(text.encode(), path)
