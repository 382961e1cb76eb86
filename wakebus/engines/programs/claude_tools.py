"""Serves the bus's tools to a booted claude over its own streams, as its Agent SDK does.

With a server of the usual kind, claude takes about a quarter longer to start.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from threading import Thread

from wakebus.engines.events import Json
lazy from wakebus.mcp.stdio import serve_lines

_NOTED = {"jsonrpc": "2.0", "id": 0, "result": {}}


class StreamedTools:
    """The MCP server runs on a thread of its own, so that claude's output is read meanwhile."""

    def __init__(self, instructions: str, respond: Callable[[str, Json], None]) -> None:
        self._respond = respond
        self._is_closed = False
        self._loop = asyncio.new_event_loop()
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._request_ids: dict[object, str] = {}  # by the id of the MCP request inside
        # The lambda makes that thread do the import, in a runner that was not forked.
        Thread(target=lambda: serve_lines(self, instructions, self._loop), daemon=True).start()

    def take(self, request_id: str, message: Json) -> None:
        self._loop.call_soon_threadsafe(self._take, request_id, message)

    def close(self) -> None:
        """Calls that have not begun are dropped, or mail could be read that nobody sees."""
        self._is_closed = True
        self._loop.call_soon_threadsafe(self._lines.put_nowait, "")

    def _take(self, request_id: str, message: Json) -> None:
        self._lines.put_nowait(json.dumps(message))
        if "id" in message:
            self._request_ids[message["id"]] = request_id
        else:  # claude waits for a response even to a notification.
            self._respond(request_id, {"mcp_response": _NOTED})

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._lines.get()) and not self._is_closed:
            yield line

    async def write(self, text: str) -> None:
        message = json.loads(text)
        if request_id := self._request_ids.pop(message.get("id"), None):
            self._respond(request_id, {"mcp_response": message})

    async def flush(self) -> None:
        pass
