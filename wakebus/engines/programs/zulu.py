"""Zulu: `zulu run` for a booted turn. It has no interactive mode.

It starts a conversation under the old id when that one is gone, and reports no token use.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakebus.engines.events import Cause, Ended, Event, Json, Started, Text
from wakebus.engines.interface import Driver, Engine, Run
from wakebus.engines.processes import piped
from wakebus.engines.wiring import add_mcp_server
from wakebus.mcp.server import PRIMER


class Zulu(Engine):
    program = "zulu"
    package = "@comate/zulu"
    tested_version = "1.8.4"
    wiring_files = (".comate/mcp.local.json",)

    @contextmanager
    def boot(self, prompt: str, conversation: str | None) -> Iterator[Run]:
        add_mcp_server(Path(*self.wiring_files))
        resume = ["--conversation", conversation] if conversation else []
        turn = ["--append-system-prompt", PRIMER, "--display", "task-json", "--query", prompt]
        with piped(self, ["run", *self.launch.args, *resume, *turn]) as (process, stdin, output):
            stdin.close()
            yield Run(process, Result(), output, close=lambda: None)


class Result(Driver):
    """It prints one object as it exits, which may be spread over many lines."""

    needs_pausing = False
    shows_progress = False

    def __init__(self) -> None:
        self._lines: list[str] = []

    def translate_text(self, line: str) -> Iterable[Event]:
        self._lines.append(line)
        return ()

    def translate(self, message: Json) -> Iterable[Event]:
        return self.translate_text(json.dumps(message))

    def finish(self) -> Iterator[Event]:
        text = "\n".join(self._lines)
        if start := re.search(r"^\{", text, re.MULTILINE):
            with suppress(json.JSONDecodeError):
                yield from _events(json.JSONDecoder().raw_decode(text, start.start())[0])


def _events(result: Json) -> Iterator[Event]:
    if conversation := result.get("conversationId"):
        yield Started(conversation)
    match result:
        case {"status": "ok"}:
            yield Text(result.get("content") or "")
            yield Ended()
        case {"error": {"code": code, "message": message}}:
            yield Ended(Cause.FAILED, f"{code}: {message}")
        case {"status": "requires_action"}:
            yield Ended(Cause.FAILED, "it is waiting for an approval, which `zulu pending` shows")
        case _:
            yield Ended(Cause.FAILED, result.get("content") or "the turn failed")


ENGINE = Zulu
