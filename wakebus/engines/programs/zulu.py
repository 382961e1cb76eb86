"""Zulu: `zulu run` for a headless turn. It has no interactive mode.

It starts a conversation under the old id when that one is gone, and reports no token use.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wakebus.engines.interface import Engine, Json, Turn
from wakebus.engines.wiring import add_mcp_server
from wakebus.mcp.server import PRIMER


class Zulu(Engine):
    program = "zulu"
    package = "@comate/zulu"
    tested_version = "1.8.4"

    def headless(self, prompt: str, conversation: str | None) -> tuple[list[str], str]:
        add_mcp_server(Path(".comate/mcp.local.json"))
        resume = ["--conversation", conversation] if conversation else []
        turn = ["--append-system-prompt", PRIMER, "--display", "task-json", "--query", prompt]
        return ["run", *self.launch.args, *resume, *turn], ""

    def events(self, output: Iterable[str]) -> Iterator[Json]:
        """There is one result, which may be spread over many lines."""
        text = "".join(output)
        if start := re.search(r"^\{", text, re.MULTILINE):
            with suppress(json.JSONDecodeError):
                yield json.JSONDecoder().raw_decode(text, start.start())[0]

    def read(self, event: Json, turn: Turn) -> None:
        turn.conversation = event.get("conversationId") or None
        match event:
            case {"status": "ok"}:
                pass
            case {"error": {"code": code, "message": message}}:
                turn.failure = f"{code}: {message}"
            case {"status": "requires_action"}:
                turn.failure = "it is waiting for an approval, which `zulu pending` shows"
            case _:
                turn.failure = event.get("content") or "the turn failed"


ENGINE = Zulu
