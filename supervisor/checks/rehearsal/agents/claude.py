"""Plays claude for one turn, under the real runner, by speaking its stream of JSON."""

import json
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from wakebus.supervisor.checks.rehearsal.agents.agent import Agent, Json, new_id
from wakebus.supervisor.checks.rehearsal.agents.mcp_client import McpClient, StreamedClient
from wakebus.supervisor.checks.rehearsal.trial import Seat, has, same


def add_to_record(path: Path, output_tokens: int, call: str = "one", at: str = "") -> None:
    """Writes a sight of one model call into claude's own record of a conversation."""
    made = {"id": call, "model": "priced-model", "usage": {"output_tokens": output_tokens}}
    entry = {"type": "assistant", "timestamp": at or datetime.now(UTC).isoformat(), "message": made}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as record:
        print(json.dumps(entry), file=record)


class Claude(Agent):
    def __init__(self, seat: Seat, *, starts: bool = True) -> None:
        super().__init__(seat)
        has(self.puppet.arguments, "--print", "--output-format=stream-json", "--verbose")
        has(self.puppet.arguments, "--input-format=stream-json", "--include-partial-messages")
        has(self.puppet.arguments, "--forward-subagent-text")
        self.resumed = self.option("resume")
        self.conversation = self.resumed or new_id()
        self._hooks = self._next(lambda it: "request" in it)["request"].get("hooks", {})
        self.prompt: str = self._next(lambda it: it["type"] == "user")["message"]["content"]
        self._is_interrupted = False
        self._denials: list[Json] = []
        if starts:
            self.emit(type="system", subtype="init", session_id=self.conversation)

    @cached_property
    def mcp(self) -> McpClient:
        server = json.loads(self.option("mcp-config") or "")["mcpServers"]["wakebus"]
        same(server, {"type": "sdk", "name": "wakebus", "alwaysLoad": True})
        has(self.puppet.arguments, "--allowedTools=mcp__wakebus")
        return StreamedClient(self._ask)

    def _ask(self, **request: object) -> Json | None:
        """The runner's response, or None if it interrupts the turn instead."""
        self.emit(type="control_request", request_id=new_id(), request=request)
        message = self._next(lambda it: it["type"].startswith("control_"))
        self._is_interrupted = "request" in message
        return None if self._is_interrupted else dict(message["response"]["response"])

    def say(self, text: str) -> None:
        self.emit(type="assistant", message={"content": [{"type": "text", "text": text}]})

    def stream(self, piece: str) -> None:
        self.emit(type="stream_event", event={"index": 0, "delta": piece})

    def call_model(self, model: str = "priced-model", output: int = 0, **usage: int) -> bool:
        """Whether the runner lets it make another call."""
        started = {"id": new_id(), "model": model, "usage": usage}
        self.emit(type="stream_event", event={"type": "message_start", "message": started})
        ended = {"type": "message_delta", "usage": {"output_tokens": output}}
        self.emit(type="stream_event", event=ended)
        return "--bare" in self.puppet.arguments or self.run_hook("PostToolBatch")

    def run_hook(self, name: str, **details: str) -> bool:
        """The real one waits between calls only for a hook that the runner has asked for."""
        has(self._hooks, name)
        return self._ask(subtype="hook_callback", input=details) is not None

    def use_tokens(self, fresh: int, cached: int, output: int) -> None:
        self.call_model(output=output, input_tokens=fresh, cache_read_input_tokens=cached)

    def begin_command(self, command: str) -> None:
        call = {"type": "tool_use", "id": "one", "name": "Bash", "input": {"command": command}}
        self.emit(type="assistant", message={"content": [call]})

    def run_command(self, command: str, output: str, *, is_refused: bool = False) -> None:
        self.begin_command(command)
        result = {"type": "tool_result", "tool_use_id": "one", "content": output}
        self.emit(type="user", message={"content": [result | {"is_error": is_refused}]})
        if is_refused:
            self._denials.append({"tool_name": "Bash", "tool_use_id": "one"})

    def ask_user(self) -> Json | None:
        return self._ask(subtype="can_use_tool", tool_name="AskUserQuestion", input={})

    def may_run(self, command: str) -> bool:
        same(self.option("permission-prompt-tool"), "stdio")
        given = {"command": command, "description": new_id(), "timeout": new_id()}
        response = self._ask(subtype="can_use_tool", tool_name="Bash", input=given, tool_use_id="a")
        if not (is_allowed := response is not None and response["behavior"] == "allow"):
            self._denials.append({"tool_name": "Bash", "tool_use_id": "a"})
            self.refusal = response["message"] if response else None
        return is_allowed

    def await_interruption(self) -> None:
        if not self._is_interrupted:
            self._next(lambda it: it.get("request", {}).get("subtype") == "interrupt")
        self.end_turn(is_error=True, subtype="error_during_execution")

    def report_with_background_task(self, kind: str, *, goes_on: bool = False) -> None:
        """Gives a result while the task runs. In one write, so that no timer comes between."""
        changed = {"type": "system", "subtype": "background_tasks_changed"}
        messages: list[Json] = [
            changed | {"tasks": [{"task_type": kind}]},
            {"type": "result", "subtype": "success", "is_error": False},
        ]
        if goes_on:
            messages.append(changed | {"tasks": []})
            messages.append({"type": "system", "subtype": "init", "session_id": self.conversation})
        self.puppet.print("\n".join(map(json.dumps, messages)))

    def end_turn(self, **result: object) -> None:
        self.emit(**{"type": "result", "subtype": "success", "is_error": False} | result)
        self._leave()

    def end_session(self, **result: object) -> None:
        self.end_turn(**result)
        self.puppet.await_end()

    def _announce_end(self, error: str | None) -> None:
        self.emit(
            type="result",
            subtype="success",
            is_error=bool(error),
            result=error,
            permission_denials=self._denials,
        )
