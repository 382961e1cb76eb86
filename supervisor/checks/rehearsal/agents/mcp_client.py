"""A client of the real MCP server, as an engine would be."""

import itertools
import json
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wakebus.supervisor.checks.rehearsal.trial.puppets import Arrivals
from wakebus.supervisor.checks.rehearsal.trial.waiting import PATIENCE, Unexpected, same


class McpClient:
    def __init__(self) -> None:
        self._ids = itertools.count()
        client = {"name": "rehearsal", "version": "1"}
        greeting = self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.instructions: str = greeting.get("instructions", "")
        self._exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _exchange(self, message: dict[str, Any]) -> Any:
        """Sends it, and returns the answer if it is a request."""
        raise NotImplementedError

    def request(self, method: str, **params: object) -> Any:
        number = next(self._ids)
        answer = self._exchange(
            {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        )
        same((answer["id"], answer.get("error")), (number, None))
        return answer["result"]

    def close(self) -> None:
        pass

    def _call(self, tool: str, arguments: Mapping[str, object], is_error: bool) -> str:
        result = self.request("tools/call", name=tool, arguments=arguments)
        text = "".join(part["text"] for part in result["content"])
        if result.get("isError", False) != is_error:
            raise Unexpected(f"The tool {tool} {'did not fail' if is_error else 'failed'}: {text}")
        return text

    def call(self, tool: str, **arguments: object) -> str:
        return self._call(tool, arguments, is_error=False)

    def error(self, tool: str, **arguments: object) -> str:
        """The text of a call that has to fail."""
        return self._call(tool, arguments, is_error=True)


class StreamedClient(McpClient):
    """For claude, whose runner serves it over claude's own streams."""

    def __init__(self, ask_runner: Callable[..., Any]) -> None:
        self._ask_runner = ask_runner
        super().__init__()

    def _exchange(self, message: dict[str, Any]) -> Any:
        response = self._ask_runner(subtype="mcp_message", server_name="wakebus", message=message)
        if response is None:
            raise Unexpected("The runner interrupted the turn.")
        return response["mcp_response"]


class ProcessClient(McpClient):
    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._server = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, cwd=folder, env=env
        )
        self._lines: Arrivals[bytes] = Arrivals()
        threading.Thread(target=self._receive, daemon=True).start()
        super().__init__()

    def _receive(self) -> None:
        for line in self._server.stdout or ():
            self._lines.add(line)
        self._lines.add(b"")

    def _exchange(self, message: dict[str, Any]) -> Any:
        assert self._server.stdin
        self._server.stdin.write(json.dumps(message).encode() + b"\n")
        self._server.stdin.flush()
        if "id" not in message:
            return None
        errors = b""
        # A server of its own loads the SDK first, which is the slowest thing that a step waits for.
        take = partial(self._lines.take, "the MCP server's answer", 2 * PATIENCE)
        while not (line := take()).startswith(b"{"):
            if not line:
                raise Unexpected(f"The MCP server ended. {errors[-600:].decode(errors='replace')}")
            errors += line
        return json.loads(line)

    def skip_time(self) -> None:
        """For a server that was started `WITH_SKIPPING_CLOCK`."""
        self._server.send_signal(signal.SIGUSR1)
        self.request("ping")

    def close(self) -> None:
        assert self._server.stdin
        self._server.stdin.close()
