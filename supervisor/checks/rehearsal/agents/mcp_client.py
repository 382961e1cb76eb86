"""A client of the real MCP server, started as an engine would start it."""

import itertools
import json
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wakebus.supervisor.checks.rehearsal.trial.puppets import Arrivals
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected, same


class McpClient:
    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._server = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, cwd=folder, env=env
        )
        self._lines: Arrivals[bytes] = Arrivals()
        self._ids = itertools.count()
        threading.Thread(target=self._receive, daemon=True).start()
        client = {"name": "rehearsal", "version": "1"}
        greeting = self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.instructions: str = greeting.get("instructions", "")
        self._send(method="notifications/initialized")

    def _receive(self) -> None:
        for line in self._server.stdout or ():
            self._lines.add(line)
        self._lines.add(b"")

    def _send(self, **message: object) -> None:
        assert self._server.stdin
        self._server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._server.stdin.flush()

    def request(self, method: str, **params: object) -> Any:
        self._send(id=next(self._ids), method=method, params=params)
        errors = b""
        while not (line := self._lines.take("the MCP server's answer")).startswith(b"{"):
            if not line:
                raise Unexpected(f"The MCP server ended. {errors[-600:].decode(errors='replace')}")
            errors += line
        answer = json.loads(line)
        same(answer.get("error"), None)
        return answer["result"]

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

    def skip_time(self) -> None:
        """For a server that was started `WITH_SKIPPING_CLOCK`."""
        self._server.send_signal(signal.SIGUSR1)
        self.request("ping")

    def close(self) -> None:
        assert self._server.stdin
        self._server.stdin.close()
