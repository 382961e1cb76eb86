"""Plays claude for one turn, under the real runner, by speaking its stream of JSON."""

import json
import uuid
from collections.abc import Callable
from functools import cached_property
from typing import Any

from wakebus.supervisor.checks.rehearsal.trial.mcp_client import McpClient
from wakebus.supervisor.checks.rehearsal.trial.seat import Seat
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected, has, same

Json = dict[str, Any]


class Claude:
    def __init__(self, seat: Seat, *, starts: bool = True) -> None:
        """Waits for the seat's next turn."""
        self.puppet = seat.booted("engine")
        has(self.puppet.arguments, "--print", "--output-format=stream-json")
        self.resumed = self.option("resume")
        self.conversation = self.resumed or str(uuid.uuid4())
        self._hooks = self._next(lambda it: "request" in it)["request"].get("hooks", {})
        self.prompt: str = self._next(lambda it: it["type"] == "user")["message"]["content"]
        self._is_interrupted = False
        if starts:
            self.emit(type="system", subtype="init", session_id=self.conversation)

    def option(self, name: str) -> str | None:
        given = (it.partition("=") for it in self.puppet.arguments)
        return next((value for option, _, value in given if option == f"--{name}"), None)

    @cached_property
    def mcp(self) -> McpClient:
        server = json.loads(self.option("mcp-config") or "")["mcpServers"]["wakebus"]
        return McpClient([server["command"], *server["args"]], self.puppet.folder, self.puppet.env)

    def emit(self, **message: object) -> None:
        self.puppet.print(json.dumps(message))

    def _next(self, is_wanted: Callable[[Json], bool]) -> Json:
        while line := self.puppet.input.take("the runner to speak to its engine"):
            if is_wanted(message := json.loads(line)):
                return dict(message)
        raise Unexpected("The runner ended its engine.")

    def _ask(self, **request: object) -> Json | None:
        """The runner's response, or None if it interrupts the turn instead."""
        self.emit(type="control_request", request_id=uuid.uuid4().hex, request=request)
        message = self._next(lambda it: it["type"].startswith("control_"))
        self._is_interrupted = "request" in message
        return None if self._is_interrupted else dict(message["response"]["response"])

    def say(self, text: str) -> None:
        self.emit(type="assistant", message={"content": [{"type": "text", "text": text}]})

    def call_model(self, model: str = "priced-model", output: int = 0, **usage: int) -> bool:
        """Whether the runner lets it make another call."""
        started = {"id": uuid.uuid4().hex, "model": model, "usage": usage}
        self.emit(type="stream_event", event={"type": "message_start", "message": started})
        ended = {"type": "message_delta", "usage": {"output_tokens": output}}
        self.emit(type="stream_event", event=ended)
        # The real one waits between calls only for a hook that the runner has asked for.
        has(self._hooks, "PostToolBatch")
        return self._ask(subtype="hook_callback", input={}) is not None

    def begin_command(self, command: str) -> None:
        call = {"type": "tool_use", "id": "one", "name": "Bash", "input": {"command": command}}
        self.emit(type="assistant", message={"content": [call]})

    def may_run(self, command: str, description: str) -> bool:
        same(self.option("permission-prompt-tool"), "stdio")
        given = {"command": command, "description": description}
        response = self._ask(subtype="can_use_tool", tool_name="Bash", input=given, tool_use_id="a")
        return response is not None and response["behavior"] == "allow"

    def await_interruption(self) -> None:
        if not self._is_interrupted:
            self._next(lambda it: it.get("request", {}).get("subtype") == "interrupt")
        self.end_turn(is_error=True, subtype="error_during_execution")

    def end_turn(self, **result: object) -> None:
        self.emit(**{"type": "result", "subtype": "success", "is_error": False} | result)
        while self.puppet.input.take("the runner to close its engine's input"):
            pass
        if "mcp" in vars(self):
            self.mcp.close()
        self.puppet.leave()

    def end_session(self, **result: object) -> None:
        self.end_turn(**result)
        self.puppet.await_end()

    def answer(self, request: int) -> None:
        """Through MCP, and then the session ends."""
        self.mcp.call("reply", id=request, body="done")
        self.end_session()
