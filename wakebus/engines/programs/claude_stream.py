"""Drives `claude --print` over its streams of JSON."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import Self
from uuid import uuid4

from wakebus.engines import streams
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
)
from wakebus.engines.interface import Driver
from wakebus.engines.programs.claude_tools import StreamedTools
from wakebus.engines.programs.claude_usage import Ledger
from wakebus.engines.wiring import SERVER

# It waits for our answer to these, which come before any further model call.
HOOKS = {
    name: [{"hookCallbackIds": [name], "timeout": 600}]
    for name in ("PostToolBatch", "SubagentStop")
}
# It writes its records every 100 ms.
RECORD_WAIT_SECONDS = 1
NOBODY_TO_ASK = "Nobody is at this terminal. Ask by mail instead."


class Stream(Driver):
    def __init__(
        self, process: Popen[bytes], prompt: str, instructions: str, *, runs_hooks: bool
    ) -> None:
        assert process.stdin
        self.needs_pausing = not runs_hooks
        self._process, self._stdin = process, process.stdin
        # A paused claude reads nothing, and the tools' results may have filled its pipe.
        self._sender = ThreadPoolExecutor(1)
        self._instructions = instructions
        self._tools: StreamedTools | None = None
        self._ledger = Ledger()
        self._streaming: Json | None = None  # the main agent's message that is being written
        self._subagents_last: dict[str, Json] = {}  # each one's last message
        self._background: list[str] = []  # the kind of each background task
        self._shell_folder = str(Path.cwd())
        self._limit_resets: datetime | None = None
        self._is_interrupted = False
        self._send(_request(subtype="initialize", hooks=HOOKS))
        self._send({"type": "user", "message": {"role": "user", "content": prompt}})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)
        if self._tools:
            self._tools.close()

    def interrupt(self) -> bool:
        # Killed, it would lose the last of the conversation.
        self._is_interrupted = True
        self._send_soon(_request(subtype="interrupt"))
        return True

    def close(self) -> None:
        # A background command that ends soon makes it go on, and then it needs our answers.
        if self._is_interrupted or not self._background:
            self._sender.submit(streams.close, self._stdin)

    def is_fragment(self, message: Json) -> bool:
        return message.get("type") == "stream_event" and "index" in message["event"]

    def translate(self, message: Json) -> Iterator[Event]:
        match message:
            case {"type": "system", "subtype": "init"}:
                yield Started(message["session_id"])
            case {"type": "stream_event", "event": {"type": "message_start", "message": started}}:
                yield from self._count_streamed()
                self._streaming = started
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage}}:
                if self._streaming:
                    self._streaming["usage"] |= {kind: n for kind, n in usage.items() if n}
                yield from self._count_streamed()
            case {"type": "assistant", "is_api_error_message": True}:
                pass  # The result repeats it.
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                if message["type"] == "assistant" and (agent := message.get("agent_id")):
                    self._subagents_last[agent] = message["message"]
                yield from _read_blocks(blocks, message)
            case {"type": "control_request", "request_id": request_id, "request": request}:
                yield from self._on_request(request_id, request)
            case {"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}:
                self._background = [task["task_type"] for task in tasks]
            case {"type": "system", "subtype": "api_retry"}:
                wait = timedelta(milliseconds=message.get("retry_delay_ms", 0))
                yield Retrying(str(message["error"]), message["attempt"], datetime.now(UTC) + wait)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                resets = limit["status"] == "rejected" and limit.get("resetsAt")
                self._limit_resets = datetime.fromtimestamp(resets, UTC) if resets else None
            case {"type": "result"}:
                yield from self._on_result(message)

    def finish(self) -> Iterator[Event]:
        """Calls that were cut off, as far as they are known, and then the side requests."""
        yield from self._count_streamed()
        for message in self._subagents_last.values():
            yield from self._ledger.count(message)
        yield from self._ledger.remainder()

    def _count_streamed(self) -> Iterator[Event]:
        if message := self._streaming:
            self._streaming = None
            yield from self._ledger.count(message)

    def _on_request(self, request_id: str, request: Json) -> Iterator[Event]:
        match request:
            case {"subtype": "mcp_message", "server_name": server} if server == SERVER:
                self._pass_to_tools(request_id, request["message"])
            case {"subtype": "hook_callback", "input": hook}:
                self._shell_folder = hook.get("cwd", self._shell_folder)
                if agent := hook.get("agent_id"):
                    yield from self._count_subagent(agent, Path(hook["transcript_path"]))
                if not self._is_interrupted:
                    self._send_soon(_success(request_id, {}))
            case {"subtype": "can_use_tool", "tool_name": "AskUserQuestion"}:
                self._answer(request_id, False, NOBODY_TO_ASK)
            case {"subtype": "can_use_tool", "tool_name": tool, "input": given}:
                if tool == "Bash":
                    given = {
                        name: given[name] for name in given.keys() - {"description", "timeout"}
                    }
                    if self._shell_folder != str(Path.cwd()):  # A `cd` lasts between commands.
                        given["cwd"] = self._shell_folder
                answer = partial(self._answer, request_id)
                yield PermissionRequest(request["tool_use_id"], tool, given, answer)
            case _:
                refusal = {"subtype": "error", "request_id": request_id, "error": NOBODY_TO_ASK}
                self._send_soon({"type": "control_response", "response": refusal})

    def _pass_to_tools(self, request_id: str, message: Json) -> None:
        if self._process.poll() is not None:  # or mail could be read that nobody sees
            return
        self._tools = self._tools or StreamedTools(
            self._instructions, lambda asked, response: self._send(_success(asked, response))
        )
        self._tools.take(request_id, message)

    def _count_subagent(self, agent: str, main_record: Path) -> Iterator[Event]:
        """The stream has a subagent's message before its output is counted."""
        last = self._subagents_last.get(agent)
        deadline = time.monotonic() + RECORD_WAIT_SECONDS
        while True:
            yield from self._ledger.read_subagent_records(main_record, agent)
            if last is None or self._ledger.has(last["id"]):
                return
            if time.monotonic() > deadline:
                yield from self._ledger.count(last)
                return
            time.sleep(0.005)

    def _on_result(self, result: Json) -> Iterator[Event]:
        self._ledger.note_result(result)
        for denial in result.get("permission_denials", ()):
            if denial["tool_name"] != "AskUserQuestion":
                yield Denied(denial["tool_use_id"], denial["tool_name"])
        if result["is_error"]:
            yield self._failure(result)
        # It takes another turn when an agent in the background has finished.
        elif self._is_interrupted or not any(map(_is_agent, self._background)):
            yield Ended()

    def _failure(self, result: Json) -> Ended:
        detail = result.get("result") or "; ".join(result.get("errors", ())) or result["subtype"]
        if result["subtype"].startswith("error_max_"):
            return Ended(Cause.CAP, detail)
        if result.get("terminal_reason") == "prompt_too_long":
            return Ended(Cause.CONVERSATION_TOO_LONG, detail)
        if self._limit_resets:
            return Ended(Cause.USAGE_LIMIT, detail, self._limit_resets)
        is_bad_request = result.get("api_error_status") in (400, 413)
        return Ended(Cause.BAD_REQUEST if is_bad_request else Cause.FAILED, detail)

    def _answer(self, request_id: str, allowed: bool, text: str) -> None:
        refusal = {"behavior": "deny", "message": text or "The turn is ending."}
        self._send_soon(_success(request_id, {"behavior": "allow"} if allowed else refusal))

    def _send_soon(self, message: Json) -> None:
        self._sender.submit(self._send, message)

    def _send(self, message: Json) -> None:
        streams.send(self._stdin, json.dumps(message))


def _request(**request: object) -> Json:
    return {"type": "control_request", "request_id": uuid4().hex, "request": request}


def _success(request_id: str, response: Json) -> Json:
    success = {"subtype": "success", "request_id": request_id, "response": response}
    return {"type": "control_response", "response": success}


def _is_agent(task_type: str) -> bool:
    return "agent" in task_type or "workflow" in task_type


def _read_blocks(blocks: list[Json], message: Json) -> Iterator[Event]:
    for block in blocks:
        match block:
            case {"type": "text", "text": text} if message["type"] == "assistant":
                yield Text(text, by_subagent=bool(message.get("parent_tool_use_id")))
            case {"type": "tool_use", "id": call_id, "name": name, "input": given}:
                yield ToolCall(call_id, name.removeprefix(f"mcp__{SERVER}__"), given)
            case {"type": "tool_result", "tool_use_id": call_id}:
                output = streams.text_of(block.get("content"))
                yield ToolResult(call_id, output, bool(block.get("is_error")))
