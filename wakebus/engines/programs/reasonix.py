"""Reasonix: `reasonix run` for a headless turn; for a person, `serve` and its web interface.

Its terminal interface has no way in for a wake.
"""

import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, ClassVar

from wakebus.base.errors import Refused
from wakebus.engines.interface import Engine, Json, Launch, Live, Ready, Started, Turn
from wakebus.engines.processes import serving
from wakebus.engines.wiring import SERVER, add_mcp_server, options
from wakebus.mcp.server import PRIMER, TOOLS

if TYPE_CHECKING:
    from wakebus.engines.http_client import Control

BUS_TOOLS = [f"mcp__{SERVER}__{tool.__name__}" for tool in TOOLS]
# It shows the model neither an MCP server's instructions nor its tools.
HINT = f"Call the bus's tools with use_capability, as in mcp-tool:{SERVER}/inbox."


class Reasonix(Engine):
    program = "reasonix"
    package = "reasonix"
    tested_version = "1.38.11"
    editing: ClassVar[Json] = {"args": ["--permission-mode", "workspace-write"]}
    gone = "no session matches"

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        add_mcp_server(Path(".mcp.json"))

    def headless(self, prompt: str, conversation: str | None) -> tuple[list[str], str]:
        resume = ["--resume", conversation] if conversation else []
        wiring = ["--allowed-tools", ",".join(BUS_TOOLS), "--output-format", "stream-json"]
        return ["run", *self.launch.args, *wiring, *resume], _prime(prompt, not conversation)

    def read(self, event: Json, turn: Turn) -> None:
        match event:
            case {"kind": "turn_started"}:
                turn.conversation = event["sessionId"]
            case {"kind": "usage", "usage": usage}:
                turn.input_tokens += usage["promptTokens"]
                turn.output_tokens += usage["completionTokens"]
            case {"kind": "tool_result", "tool": {"runState": "not_started"} as tool}:
                if tool.get("output", "").startswith("blocked:"):
                    turn.denied.add(tool.get("resolvedName") or tool["name"])
            case {"kind": "turn_done", "status": "failed"}:
                turn.failure = event.get("err") or "the turn failed"
            case {"type": "result", "is_error": True}:
                turn.failure = event.get("result") or event["subtype"]

    def retrying(self, event: Json) -> str | None:
        match event:
            case {"kind": "retrying", "retryAttempt": 3, "recovery": {"reason": reason}}:
                return str(reason)
        return None

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        from wakebus.engines.http_client import Control

        parser = options()
        # `serve` has neither option: it asks the person instead.
        parser.add_argument("--permission-mode")
        parser.add_argument("--allowed-tools", "--allowedTools")
        rest = parser.parse_known_args(self.launch.args)[1]
        token = secrets.token_urlsafe()
        token_file, port_file = self.launch.folder / "token", self.launch.folder / "port"
        token_file.touch(0o600)
        token_file.write_text(token)
        port_file.unlink(missing_ok=True)
        server = ["serve", *rest, "--addr", "127.0.0.1:0", "--port-file", str(port_file)]
        server += ["--auth", "token", "--token-file", str(token_file)]

        def address() -> str:
            if written := port_file.read_text().strip():
                return written
            raise ConnectionRefusedError

        with serving(self, server, address) as bound, Control(f"http://{bound}") as control:
            control.cookies["reasonix_token"] = token
            client = Client(self, control)
            print(f"Open {control.url}/?token={token}\nCtrl-C ends the session.", flush=True)
            yield Live(client.wait, client.wake, client.events())


class Client:
    def __init__(self, engine: Reasonix, control: "Control") -> None:
        self._engine = engine
        self._control = control
        conversation = engine.launch.conversation
        self._fresh = not (
            conversation and control.post(f"{control.url}/resume", json={"sessionId": conversation})
        )
        self._events = control.subscribe("/events")
        self._ended = Event()

    def wait(self) -> int:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            self._ended.wait()
            raise Refused(
                f"`reasonix serve` has ended. See {self._engine.launch.folder}/server.log"
            )
        return 0

    def wake(self, text: str) -> None:
        item = {"input": _prime(text, self._fresh), "intent": "followup"}
        self._control.call("/inbox/items", item)
        self._fresh = False

    def events(self) -> Iterator[Ready | Started | Turn]:
        yield Ready()
        try:
            yield from self._turns()
        finally:
            self._ended.set()

    def _turns(self) -> Iterator[Started | Turn]:
        turn = Turn()
        for event in self._events:
            self._engine.read(event, turn)
            match event:
                case {"kind": "turn_started"}:
                    yield Started(event["sessionId"])
                case {"kind": "approval_request", "approval": asked} if asked["tool"] in BUS_TOOLS:
                    self._control.call("/approve", {"id": asked["id"], "allow": True})
                case {"kind": "turn_done"}:
                    yield turn
                    turn = Turn()


def _prime(prompt: str, fresh: bool) -> str:
    return f"{PRIMER}\n\n{prompt}\n{HINT}" if fresh else f"{prompt}\n{HINT}"


ENGINE = Reasonix
