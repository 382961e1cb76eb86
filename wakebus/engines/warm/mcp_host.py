"""Serves MCP from threads of a forked runner, so that the engine waits for no Python start-up."""

import hmac
import json
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from wakebus.engines.interface import Launch
from wakebus.mcp.stdio import serve

_STUB = str(Path(__file__).with_name("mcp_stub.py"))


def warm_up() -> None:
    """Serves made-up clients, since the SDK loads much of itself only at its first requests."""
    client = {"name": "wakebus", "version": ""}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    envelope = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    # The protocol has an older and a newer form, and engines use both.
    _serve_made_up_client(("initialize", greeting), {})
    _serve_made_up_client(("server/discover", {}), {"_meta": envelope})


def _serve_made_up_client(opening: tuple[str, dict[str, Any]], common: dict[str, Any]) -> None:
    # The call lacks its argument, so it is refused before it needs a database.
    requests = [opening, ("tools/list", {}), ("tools/call", {"name": "show"})]
    client, server = socket.socketpair()

    def ask() -> None:
        with client, client.makefile() as responses:
            for number, (method, params) in enumerate(requests):
                request = {"jsonrpc": "2.0", "id": number, "method": method}
                client.sendall(json.dumps(request | {"params": params | common}).encode() + b"\n")
                responses.readline()

    asking = threading.Thread(target=ask)
    asking.start()
    with server:
        serve(server.fileno(), server.fileno(), "")
    asking.join()


@contextmanager
def hosting(path: Path) -> Iterator[None]:
    """Meanwhile, `cw mcp` in a process that this one starts is served from here."""
    instructions = Launch.from_environment().instructions
    with socket.socket(socket.AF_UNIX) as listening:
        with suppress(OSError):  # On a full disk, say, `cw mcp` serves by itself.
            path.unlink(missing_ok=True)
            listening.bind(str(path))
            listening.listen()
            os.environ.update(CW_MCP_STUB=_STUB, CW_MCP_SOCKET=str(path))
            threading.Thread(target=_accept, args=(listening, instructions), daemon=True).start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _accept(listening: socket.socket, instructions: str) -> None:
    with suppress(OSError), listening:  # Once it is closed, stubs serve by themselves.
        while True:
            stub, _ = listening.accept()
            threading.Thread(target=_serve_stub, args=(stub, instructions), daemon=True).start()


def _serve_stub(stub: socket.socket, instructions: str) -> None:
    with suppress(OSError), stub, ExitStack() as stack:
        token, descriptors, _, _ = socket.recv_fds(stub, 1024, 2)
        for fd in descriptors:
            stack.callback(os.close, fd)
            os.set_inheritable(fd, False)
        is_ours = hmac.compare_digest(token, os.environb[b"CW_TOKEN"] + b"\n")
        if is_ours and len(descriptors) == 2:
            stub.sendall(b"y")
            serve(descriptors[0], descriptors[1], instructions)
