"""Codex: `codex exec` for a headless turn; in a terminal, an app server of the seat's own.

The shared daemon will not do: it gives every thread the environment, and so the seat, of
whichever terminal started it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import TYPE_CHECKING, ClassVar

from wakebus.engines.interface import Engine, Json, Live, Ready, Started, Turn
from wakebus.engines.nudges import claimed
from wakebus.engines.processes import running, serving
from wakebus.engines.wiring import SERVER, options

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection


class Codex(Engine):
    program = "codex"
    package = "@openai/codex"
    tested_version = "0.177.4"
    editing: ClassVar[Json] = {"args": ["--sandbox", "workspace-write"]}
    gone = "no rollout found"
    api_keys = ("CODEX_API_KEY",)
    child_variables = ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_TOOL_CALL_ID")

    def _wiring(self) -> list[str]:
        # Codex empties an MCP server's environment, apart from the variables named here.
        variables = [name for name in self.environment if name.startswith(("CW_", "PG", "XDG_"))]
        server = (
            f'command="cw", args=["mcp"], env_vars={json.dumps(variables)}, '
            'default_tools_approval_mode="approve", required=true, startup_timeout_sec=60'
        )
        return ["--config", f"mcp_servers.{SERVER}={{{server}}}"]

    def headless(self, prompt: str, conversation: str | None) -> tuple[list[str], str]:
        args = [arg for arg in self.launch.args if arg != "--skip-git-repo-check"]
        resume = ["resume", conversation] if conversation else []
        output = ["--json", "--skip-git-repo-check"]
        return ["exec", *args, *self._wiring(), *output, *resume, "-"], prompt

    def read(self, event: Json, turn: Turn) -> None:
        match event:
            case {"type": "thread.started"}:
                turn.conversation = event["thread_id"]
            case {"type": "turn.completed", "usage": total}:
                self.count(turn, total["input_tokens"], total["output_tokens"])
            case {"type": "turn.failed"}:
                turn.failure = event["error"]["message"]
            case {"type": "item.completed", "item": {"status": "failed" | "declined"} as item}:
                if item["type"] == "file_change":
                    turn.denied.add("apply_patch")
                elif item["type"] == "command_execution" and item["exit_code"] is None:
                    turn.denied.add("exec_command")

    def count(self, turn: Turn, total_input: int, total_output: int) -> None:
        """Codex reports a thread's totals, so what has been counted already is kept."""
        counted = self.launch.folder / "codex-tokens.json"
        before = (0, 0)
        with suppress(FileNotFoundError, KeyError, ValueError):
            before = json.loads(counted.read_text())[turn.conversation]
        counted.write_text(json.dumps({turn.conversation: (total_input, total_output)}))
        turn.input_tokens += max(0, total_input - before[0])
        turn.output_tokens += max(0, total_output - before[1])

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        from websockets.sync.client import unix_connect

        sandbox, settings, terminal_args = self._split_args()
        path = self.launch.nudge_socket + "c"
        server = ["app-server", "--listen", f"unix://{path}", *settings, *self._wiring()]

        def connect() -> "ClientConnection":
            return unix_connect(path, compression=None, max_size=None, ping_interval=None)

        with claimed(path), serving(self, server, connect) as connection, connection:
            client = AppServer(self, connection)
            conversation = self.launch.conversation
            if conversation and client.resume(conversation, sandbox):
                terminal_args += ["resume", conversation]
            with running(self, ["--remote", f"unix://{path}", *terminal_args]) as terminal:
                yield Live(terminal.wait, client.wake, client.events())

    def _split_args(self) -> tuple[str | None, list[str], list[str]]:
        """A terminal may not set permissions when it resumes on a server, so the server does."""
        parser = options()
        parser.add_argument("-c", "--config", action="append", default=[])
        parser.add_argument("-s", "--sandbox")
        parser.add_argument("--skip-git-repo-check", action="store_true")
        parser.add_argument(
            "--dangerously-bypass-approvals-and-sandbox", "--yolo", action="store_true", dest="yolo"
        )
        picked, rest = parser.parse_known_args(self.launch.args)
        if picked.yolo:
            picked.sandbox = "danger-full-access"
            picked.config.append('approval_policy="never"')
        if picked.sandbox:
            picked.config.append(f"sandbox_mode={json.dumps(picked.sandbox)}")
        return picked.sandbox, [f"--config={setting}" for setting in picked.config], rest


class AppServer:
    """A second client of the terminal's server, which follows the thread that the person uses."""

    def __init__(self, engine: Codex, connection: "ClientConnection") -> None:
        self._engine = engine
        self._connection = connection
        self._ids = count()
        self._thread: str | None = None
        self._subscribed: set[str] = set()
        self._turn: Turn | None = None
        client = {"name": SERVER, "version": "1"}
        self._ask("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        connection.send(json.dumps({"method": "initialized"}))

    def _send(self, method: str, **params: object) -> None:
        # The id names the method, so that `events` can tell what a response is to.
        request = {"id": f"{method} {next(self._ids)}", "method": method, "params": params}
        self._connection.send(json.dumps(request))

    def _ask(self, method: str, **params: object) -> Json:
        """Only before the terminal starts: this drops the notifications that come meanwhile."""
        self._send(method, **params)
        return next(message for message in self._messages() if "method" not in message)

    def resume(self, thread: str, sandbox: str | None) -> bool:
        """Whether it still exists. Resumed by the terminal, it would keep its old sandbox."""
        if "error" in self._ask(
            "thread/resume", threadId=thread, sandbox=sandbox, excludeTurns=True
        ):
            return False
        self._subscribed.add(thread)
        self._send("thread/read", threadId=thread)
        return True

    def _messages(self) -> Iterator[Json]:
        return map(json.loads, self._connection)

    def wake(self, text: str) -> None:
        # Unlike the queue, this also works after the person has pressed Esc.
        self._send("turn/start", threadId=self._thread, input=[{"type": "text", "text": text}])

    def events(self) -> Iterator[Ready | Started | Turn]:
        for message in self._messages():
            name = message.get("method") or message["id"].split()[0]
            match name, message.get("params") or message.get("result"):
                case "thread/started" | "thread/read", {"thread": thread}:
                    if not (thread["parentThreadId"] or thread["ephemeral"]):
                        self._thread, self._turn = thread["id"], None
                        yield Ready()
                        yield from self._on_status(thread["id"], thread["status"]["type"])
                case "thread/status/changed", {"threadId": thread_id, "status": {"type": status}}:
                    if thread_id == self._thread:
                        yield from self._on_status(thread_id, status)
                    elif status == "active":
                        self._send("thread/read", threadId=thread_id)
                case "thread/resume", {"thread": thread}:
                    self._subscribed.add(thread["id"])
                case "thread/tokenUsage/updated", {"threadId": self._thread, "tokenUsage": used}:
                    if self._turn:
                        total = used["total"]
                        self._engine.count(self._turn, total["inputTokens"], total["outputTokens"])
                case "turn/completed", {"threadId": self._thread, "turn": {"error": dict(error)}}:
                    yield from self._end_turn(error["message"])

    def _on_status(self, thread: str, status: str) -> Iterator[Started | Turn]:
        if thread not in self._subscribed:
            # Token use goes to subscribers only, and a new thread has none until it is saved.
            self._send("thread/resume", threadId=thread, excludeTurns=True)
        if status == "active":
            if self._turn is None:
                self._turn = Turn(thread)
                yield Started(thread)
        elif status != "systemError":
            yield from self._end_turn()
        elif thread not in self._subscribed:  # A subscriber is told the error next.
            yield from self._end_turn("the turn failed; its terminal says why")

    def _end_turn(self, failure: str | None = None) -> Iterator[Turn]:
        if self._turn:
            ended, self._turn = self._turn, None
            ended.failure = failure
            yield ended


ENGINE = Codex
