"""A booted session's transcript: the same readable lines for every engine."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from wakebus.base.amounts import spell_usd
from wakebus.base.redaction import hide, secret_forms
from wakebus.base.text import printable
from wakebus.client.spending import ModelCall
from wakebus.engines.events import Event, Json, Retrying, Text, ToolCall, ToolResult
from wakebus.home.log_relay import PART_SIZE
from wakebus.home.logs import prune_session_logs
from wakebus.home.paths import private_folder

SHORT_CHARACTERS = 200
LABEL_WIDTH = 8


class Transcript:
    """Also writes the engine's own output to the session's log. Neither gets a secret.

    Lines are kept until `flush`, so that writing them does not hold up the engine.
    """

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self._path = path
        self._environment = environment
        self._usd = Decimal(0)
        self._tokens = 0
        self._lines: list[str] = []
        self._raw_lines: list[str] = []
        with suppress(OSError):
            private_folder(path.parent)
            path.write_text("")

    def prune_older(self) -> None:
        prune_session_logs(self._path.parent)

    @cached_property
    def _secrets(self) -> list[str]:
        return secret_forms(self._environment)

    def begin_turn(self, prompt: str) -> None:
        """Call it once the engine is started, since its server may have a new password."""
        self.__dict__.pop("_secrets", None)
        self._write("woken", prompt)

    def raw(self, line: str) -> None:
        self._raw_lines.append(line)

    def add(self, event: Event) -> None:
        match event:
            case Text(text, by_subagent):
                self._write("subagent" if by_subagent else "said", text)
            case ToolCall(_, tool, arguments):
                self._write("tool", f"{tool} {self._short(_spell(arguments))}")
            case ToolResult(_, output, failed):
                self._write("failed" if failed else "result", self._short(output) or "(no output)")
            case Retrying(error, attempt):
                self.note(f"Retry {attempt} after an API error: {self._short(error)}")

    def add_cost(self, call: ModelCall) -> None:
        self._usd += call.usd
        self._tokens += call.input_tokens + call.cache_read_tokens + call.cache_write_tokens
        self._tokens += call.output_tokens
        basis = "list price" if call.price_known else f"cautious price, as {call.model} has none"
        self._write("cost", f"{spell_usd(self._usd)} so far, {self._tokens:,} tokens ({basis})")

    def note(self, text: str) -> None:
        self._write("wakebus", text)
        self.flush()

    @property
    def is_flushed(self) -> bool:
        return not (self._lines or self._raw_lines)

    def flush(self) -> None:
        """A full disk must not cost the turn."""
        if self.is_flushed:
            return
        lines, raw_lines, self._lines, self._raw_lines = self._lines, self._raw_lines, [], []
        with suppress(OSError), self._path.open("a", errors="replace") as file:
            file.writelines(lines)
            if file.tell() >= PART_SIZE:
                self._path.replace(self._path.with_suffix(".log.1"))
                self._path.touch()
        if raw_lines:
            # The log hides the session's secrets by itself, but not a password made for a server.
            added = dict(self._environment.items() - os.environ.items())
            with suppress(OSError):
                print(hide("\n".join(raw_lines), secret_forms(added)), flush=True)

    def _short(self, text: str) -> str:
        # Hidden first, or the cut could leave half of a secret.
        line = " ".join(hide(text, self._secrets).split())
        return line if len(line) <= SHORT_CHARACTERS else line[: SHORT_CHARACTERS - 1] + "…"

    def _write(self, label: str, text: str) -> None:
        start = f"{time.strftime('%H:%M:%S')} {label:{LABEL_WIDTH}} "
        # Indented, so that no text can pass for a line of ours.
        body = printable(hide(text, self._secrets).strip()).replace("\n", "\n" + " " * len(start))
        self._lines.append(f"{start}{body}\n")


def _spell(arguments: Json) -> str:
    if isinstance(command := arguments.get("command"), str):
        return command
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""
