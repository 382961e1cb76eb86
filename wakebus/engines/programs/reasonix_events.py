"""Translates the events that `reasonix run` prints and `reasonix serve` sends."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from wakebus.engines.events import (
    Cause,
    Denied,
    Ended,
    Event,
    Json,
    PermissionRequest,
    Retrying,
    Started,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from wakebus.engines.http_client import HttpClient, HttpDriver
from wakebus.engines.interface import Driver
from wakebus.engines.wiring import SERVER
from wakebus.mcp.server import PRIMER, TOOLS

BUS_TOOLS = [f"mcp__{SERVER}__{tool.__name__}" for tool in TOOLS]
# It shows the model neither an MCP server's instructions nor its tools.
HINT = f"Call the bus's tools with use_capability, as in mcp-tool:{SERVER}/inbox."
# It says why a turn failed only in words.
CAUSES = {
    r"^paused after \d+ tool-call rounds": Cause.CAP,
    r"context_length_exceeded|maximum context length": Cause.CONVERSATION_TOO_LONG,
    r"\b(status|HTTP) (400|413)\b": Cause.BAD_REQUEST,
}
# Arguments of its shell tool that do not change what runs.
REMARKS = {"justification", "denial_id", "timeout_ms", "description"}


def primed(prompt: str, *, is_fresh: bool) -> str:
    return f"{PRIMER}\n\n{prompt}\n{HINT}" if is_fresh else f"{prompt}\n{HINT}"


class Events(Driver):
    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}  # those that have not ended, oldest first

    def is_fragment(self, message: Json) -> bool:
        return message.get("kind") in ("text", "reasoning", "tool_progress")

    def translate(self, message: Json) -> Iterator[Event]:
        match message:
            case {"kind": "turn_started"}:
                yield Started(message["sessionId"])
            case {"kind": "usage", "usage": used}:
                provider, _, model = used.get("costQuote", {}).get("modelRef", "").partition("/")
                cached = used.get("cacheHitTokens", 0)
                counts = used["promptTokens"] - cached, cached, 0, used["completionTokens"]
                yield Usage(model or provider, *counts, provider=provider)
            case {"kind": "message", "text": text}:
                yield Text(text)
            case {"kind": "tool_dispatch", "tool": {"runState": "pending"} as tool}:
                if tool["id"] not in self._calls:
                    yield self._calls.setdefault(tool["id"], _tool_call(tool))
            case {"kind": "tool_result", "tool": tool}:
                call = self._calls.pop(tool["id"], None) or _tool_call(tool)
                output = tool.get("output", "")
                yield ToolResult(call.call_id, output, bool(tool.get("err")))
                if tool.get("runState") == "not_started" and output.startswith("blocked:"):
                    yield Denied(call.call_id, call.tool)
            case {"kind": "retrying", "recovery": recovery}:
                at = datetime.fromtimestamp(recovery.get("next_attempt_at", 0) / 1000, UTC)
                yield Retrying(str(recovery.get("reason")), message.get("retryAttempt", 0), at)
            case {"kind": "turn_done", "status": "failed"}:
                yield _failure(message.get("err") or "the turn failed")
            case {"kind": "turn_done"}:
                yield Ended()
            case {"type": "result", "is_error": True}:
                yield _failure(message.get("result") or message["subtype"])


class Server(Events, HttpDriver):
    def __init__(
        self, client: HttpClient, *, is_fresh: bool, is_attended: bool, writable: list[Path]
    ) -> None:
        Events.__init__(self)
        HttpDriver.__init__(self, client)
        self._is_fresh, self._is_attended = is_fresh, is_attended
        self._writable = writable
        self._allowed_calls: set[str] = set()

    def wake(self, text: str) -> None:
        prompt = {"input": primed(text, is_fresh=self._is_fresh)}
        if self._is_attended:  # This waits for a turn that the person has just begun.
            self._prompt("/inbox/items", prompt | {"intent": "followup"})
        else:
            self._prompt("/submit", prompt)
        self._is_fresh = False

    def translate(self, message: Json) -> Iterator[Event]:
        match message:
            case {"kind": "approval_request", "approval": asked} if asked["tool"] in BUS_TOOLS:
                self._answer(asked["id"], "", True, "")
            case {"kind": "approval_request", "approval": asked} if not self._is_attended:
                yield from self._on_approval_request(asked)
            case {"kind": "ask_request", "ask": question} if not self._is_attended:
                self._client.call_soon("/answer", {"id": question["id"], "answers": []})
        yield from super().translate(message)

    def _on_approval_request(self, asked: Json) -> Iterator[Event]:
        call = self._call_asked_about(asked)
        answer = partial(self._answer, asked["id"], call.call_id)
        # One call may need several permissions, and a person approves the whole call.
        if call.call_id in self._allowed_calls:
            answer(True, "")
        elif self._is_in_added_folders(asked.get("write_access")):
            self._answer(asked["id"], "", True, "")
        else:
            unshown = REMARKS if call.tool == "bash" else set()
            given = {name: value for name, value in call.input.items() if name not in unshown}
            yield PermissionRequest(call.call_id, call.tool, given, answer)

    def _call_asked_about(self, asked: Json) -> ToolCall:
        """A request names no call, only a tool and a subject: one of the arguments, or all."""
        subject = asked.get("subject", "")
        named = [call for call in self._calls.values() if call.tool == asked["tool"]]
        matching = [
            call
            for call in named
            if subject in call.input.values() or call.input == _arguments(subject)
        ]
        if matching or len(named) == 1:
            return (matching or named)[0]
        return ToolCall("", asked["tool"], {"subject": subject})

    def _is_in_added_folders(self, access: Json | None) -> bool:
        """`serve` has no --add-dir, and asks about a write outside the seat's folder instead."""
        if not access or access.get("ordinary_permission_needed") or not access.get("directories"):
            return False
        wanted = [Path(folder).resolve() for folder in access["directories"]]
        return all(any(map(folder.is_relative_to, self._writable)) for folder in wanted)

    def _answer(self, request: str, call_id: str, allowed: bool, text: str) -> None:
        if allowed and call_id:
            self._allowed_calls.add(call_id)
        if text and not allowed:  # A refusal has no room for a reason.
            self._client.call_soon("/inbox/items", {"input": text, "intent": "steer"})
        self._client.call_soon("/approve", {"id": request, "allow": allowed})


def _tool_call(tool: Json) -> ToolCall:
    name, given = tool["name"], _arguments(tool.get("args", ""))
    if name == "use_capability" and given.get("action") == "call":  # its proxy for other tools
        name = str(given.get("capability_id")).removeprefix(f"mcp-tool:{SERVER}/")
        name = re.sub(r"^mcp-tool:(.*?)/", r"mcp__\1__", name).removeprefix("tool:")
        given = _arguments(json.dumps(given.get("arguments", {})))
    return ToolCall(tool["id"], name, given)


def _arguments(text: str) -> Json:
    with suppress(ValueError, TypeError):
        return {**json.loads(text)}
    return {"arguments": text}


def _failure(detail: str) -> Ended:
    causes = (cause for words, cause in CAUSES.items() if re.search(words, detail))
    return Ended(next(causes, Cause.FAILED), detail)
