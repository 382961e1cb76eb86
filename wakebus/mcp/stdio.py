"""Serves the tools to one client with the MCP SDK, as lines of JSON.

Everything runs on the calling thread. By default the SDK passes each read, write and tool call to
a worker thread, which takes longer than the call itself.
"""

import asyncio
import logging
import os
import select
import selectors
from collections.abc import AsyncIterator
from typing import Any, Protocol, cast

from mcp import types
from mcp.server import Server
from mcp.server.mcpserver.tools import Tool
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from wakebus.base.errors import Refused, WakebusError
from wakebus.mcp.seat import connection
from wakebus.mcp.server import TOOLS

log = logging.getLogger(__name__)

IDLE_CHECK_SECONDS = 15

_TOOLS = {tool.__name__: Tool.from_function(tool, structured_output=False) for tool in TOOLS}
LISTED_TOOLS = [
    types.Tool(
        name=name, description=" ".join(tool.description.split()), input_schema=tool.parameters
    )
    for name, tool in _TOOLS.items()
]


async def _list_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=LISTED_TOOLS)


def _run_tool(name: str, arguments: dict[str, Any]) -> str:
    if name not in _TOOLS:
        raise Refused(f"There is no such tool. The tools are {', '.join(_TOOLS)}.")
    tool = _TOOLS[name]
    return str(tool.fn(**tool.fn_metadata.validate_arguments(arguments)))


async def _call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        text, is_error = _run_tool(params.name, params.arguments or {}), False
    except (WakebusError, ValidationError) as error:
        text, is_error = f"Error executing tool {params.name}: {error}", True
    except Exception:  # A bug. Its text could hold a secret, so only the log gets it.
        log.exception("The tool %s failed.", params.name)
        text, is_error = f"Error executing tool {params.name}", True
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


class Transport(Protocol):
    """The part of an asynchronous text file that the SDK's stdio transport uses."""

    def __aiter__(self) -> AsyncIterator[str]: ...
    async def write(self, text: str) -> None: ...
    async def flush(self) -> None: ...


class _Pipes:
    def __init__(self, reader: int, writer: int) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        loop, received = asyncio.get_running_loop(), asyncio.StreamReader(limit=1 << 30)

        def read() -> None:
            try:
                chunk = os.read(self._reader, 1 << 16)
            except ConnectionError:
                chunk = b""
            if chunk:
                received.feed_data(chunk)
            else:
                loop.remove_reader(self._reader)
                received.feed_eof()

        loop.add_reader(self._reader, read)
        async for line in received:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        left = text.encode()
        while left:
            try:
                left = left[os.write(self._writer, left) :]
            except BlockingIOError:  # The client chose the descriptor's mode.
                select.select([], [self._writer], [])
            except ConnectionError:  # The client has gone, and the reader will see that next.
                return

    async def flush(self) -> None:
        pass


def _close_connection_when_idle() -> None:
    def check() -> None:
        connection.close_if_unused()
        _close_connection_when_idle()

    asyncio.get_running_loop().call_later(IDLE_CHECK_SECONDS, check)


async def _serve(lines: Transport, instructions: str) -> None:
    server = Server(
        "wakebus", instructions=instructions, on_list_tools=_list_tools, on_call_tool=_call_tool
    )
    server.middleware.clear()  # Only its tracing, which nothing here collects.
    _close_connection_when_idle()
    async with stdio_server(cast(Any, lines), cast(Any, lines)) as (requests, responses):
        await server.run(requests, responses, server.create_initialization_options())


def serve_lines(lines: Transport, instructions: str, loop: asyncio.AbstractEventLoop) -> None:
    """Returns when the lines end, and closes the loop."""
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(_serve(lines, instructions))


def serve(reader: int, writer: int, instructions: str) -> None:
    """Returns when the client closes its end. The caller closes the descriptors."""
    # Unlike epoll, select also takes a plain file or /dev/null as the input.
    loop = asyncio.SelectorEventLoop(selectors.SelectSelector())
    serve_lines(_Pipes(reader, writer), instructions, loop)
