"""What the listener, the warm process and its forks say to each other, over socket pairs.

The warm process has no address, so only the listener that started it can ask it for anything.
A session's environment goes straight from the listener to a fork, so the warm process never holds
one seat's secrets to pass on to another.

    warm process -> listener   READY, once
    listener -> warm process   FORK, with a socket that the fork then owns
                               a fork's pid, with a socket on which to say its exit status
    fork -> listener           its pid
    listener -> fork           its folder and input as descriptors, and its `Assignment`
    fork -> listener           STARTED, and later its exit status
    listener -> fork           the end of the stream, when the fork must listen to the bus itself
"""

import json
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

READY = "ready"
FORK = "fork"
FORK_WHILE_IDLE = "fork while idle"  # no engine is starting, so it may warm up at once
STARTED = "started"

_HEADER_SIZE = 4
_MOST_DESCRIPTORS = 2


class Assignment(NamedTuple):
    environment: dict[str, str]
    log: str


def send(channel: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    body = json.dumps(message).encode()
    header = len(body).to_bytes(_HEADER_SIZE)
    if descriptors:
        socket.send_fds(channel, [header], descriptors)
        header = b""
    channel.sendall(header + body)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Raises ConnectionError when the other end has closed."""
    header, descriptors, _, _ = socket.recv_fds(channel, _HEADER_SIZE, _MOST_DESCRIPTORS)
    for fd in descriptors:
        os.set_inheritable(fd, False)
    header += _read(channel, _HEADER_SIZE - len(header))
    return json.loads(_read(channel, int.from_bytes(header))), descriptors


def _read(channel: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (chunk := channel.recv(size - len(data))):
            raise ConnectionError("it has ended")
        data += chunk
    return data


def mcp_socket(folder: Path, pid: int | str) -> Path:
    """Where the fork with this pid serves MCP."""
    return folder / f"mcp-{pid}"
