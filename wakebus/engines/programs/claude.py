"""Claude Code: `claude --print` for a booted turn; in a terminal, hooks and its inbox socket."""

import json
import os
import shlex
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import ClassVar

from wakebus.engines import nudges, relay
from wakebus.engines.events import Cause, Ended, Event, Json, Ready, Started
from wakebus.engines.interface import Driver, Engine, Launch, Live, Run
from wakebus.engines.processes import piped, running
from wakebus.engines.programs.claude_stream import Stream
from wakebus.engines.programs.claude_usage import Ledger
from wakebus.engines.wiring import MCP_ENTRY, SERVER

COMMITTING = "--allowedTools=Bash(git add:*),Bash(git commit:*)"
STREAMING = [
    "--print",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--forward-subagent-text",
]


def _wiring(server: Json) -> list[str]:
    servers = {"mcpServers": {SERVER: server | {"alwaysLoad": True}}}
    return [f"--mcp-config={json.dumps(servers)}", f"--allowedTools=mcp__{SERVER}"]


class Claude(Engine):
    program = "claude"
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.361"
    editing: ClassVar[Json] = {"args": ["--permission-mode", "acceptEdits"]}
    gone = "No conversation found"
    api_keys = ("ANTHROPIC_API_KEY",)
    child_variables = (
        "CLAUDECODE",
        "CLAUDE_PID",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
    )

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        # Otherwise, on a loaded host, the first prompt goes out without the bus's tools.
        self.environment.setdefault("MCP_CONNECT_TIMEOUT_MS", "60000")

    @contextmanager
    def boot(self, prompt: str, conversation: str | None) -> Iterator[Run]:
        args = [*self.launch.args, *_wiring({"type": "sdk", "name": SERVER}), *STREAMING]
        if self.launch.writable:
            args.append(COMMITTING)
        if conversation:
            args.append(f"--resume={conversation}")
        # With --permission-prompts or --permission-prompt-tool, the user has said who answers.
        if self.launch.approvals and not any(a.startswith("--permission-prompt") for a in args):
            args.append("--permission-prompt-tool=stdio")
        runs_hooks = "--bare" not in args and not self.environment.get("CLAUDE_CODE_SIMPLE")
        with (
            piped(self, args) as (process, _, output),
            Stream(process, prompt, self.launch.instructions, runs_hooks=runs_hooks) as stream,
        ):
            yield Run(process, stream, output, stream.close)

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        pipe = self.launch.folder / "claude-events"
        relay_socket = self.launch.nudge_socket + "r"
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe, 0o600)
        # Opened for writing as well, or it would read as ended between two hooks.
        events = os.fdopen(os.open(pipe, os.O_RDWR), errors="replace")
        args = [
            # A seat of another engine may have put the bus in .mcp.json, which would open a dialog.
            "--settings=" + json.dumps({"disabledMcpjsonServers": [SERVER]}),
            *self.launch.args,
            *_wiring(MCP_ENTRY),
            f"--plugin-dir={self._write_hooks(pipe, relay_socket)}",
        ]
        if self._can_resume():
            args.append(f"--resume={self.launch.conversation}")
        with nudges.claimed(relay_socket), running(self, args) as terminal:
            yield Live(terminal.wait, Hooks(relay_socket), events)

    def _can_resume(self) -> bool:
        home = Path(self.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        conversation = self.launch.conversation
        return bool(conversation) and any(home.glob(f"projects/*/{conversation}.jsonl"))

    def _write_hooks(self, pipe: Path, relay_socket: str) -> Path:
        """As a plugin, because a second --settings would replace the first."""
        to_pipe = f" >> {shlex.quote(str(pipe))}"
        forward = {"hooks": [{"type": "command", "command": "cat" + to_pipe, "timeout": 5}]}
        # In bypass mode claude holds an outsider's message behind a dialog, but not its child's.
        start_relay = shlex.join(relay.command(self.program, relay_socket))
        background = {"type": "command", "command": f'exec {start_relay} "$CLAUDE_PID"{to_pipe}'}
        hooks = {
            "SessionStart": [{"hooks": [background | {"async": True}]}],
            "UserPromptSubmit": [forward],
            "Stop": [forward],
            "StopFailure": [forward],
            "Notification": [forward | {"matcher": "idle_prompt"}],
        }
        plugin = self.launch.folder / "claude-plugin"
        manifest = plugin / ".claude-plugin/plugin.json"
        manifest.parent.mkdir(parents=True, exist_ok=True)
        manifest.write_text(json.dumps({"name": SERVER, "hooks": hooks}))
        return plugin

    @staticmethod
    def waker(agent: int, environment: Mapping[str, str]) -> Callable[[str], None] | None:
        inbox = environment.get("CLAUDE_CODE_MESSAGING_SOCKET")
        # The variables may have come down from another claude, further out.
        if not inbox or environment.get("CLAUDE_PID") != str(agent):
            return None
        return partial(send_to_inbox, inbox)


def send_to_inbox(inbox: str, text: str) -> None:
    # It drops a message that is the same as the sender's last, as a repeated nudge would be.
    stamped = f"{text} ({datetime.now().time().isoformat('milliseconds')})"
    message = {"type": "user", "message": {"role": "user", "content": stamped}}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        connection.connect(inbox)
        connection.sendall(json.dumps(message).encode() + b"\n")


class Hooks(Driver):
    """A person's session, as its hooks and its own record of the conversation tell of it."""

    # No hook marks a turn that the person interrupts, so its end cannot be waited for.
    queues_wakes = True

    def __init__(self, relay_socket: str) -> None:
        self._relay_socket = relay_socket
        self._ledger = Ledger()
        self._record: Path | None = None

    def wake(self, text: str) -> None:
        nudges.send(self._relay_socket, text)

    def translate(self, message: Json) -> Iterator[Event]:
        match message:
            case {"relaying": True}:
                yield Ready()
            case {"hook_event_name": "UserPromptSubmit"}:
                yield from self.poll()  # the last of a conversation that the person has left
                self._record = Path(message["transcript_path"])
                yield Started(message["session_id"])
            case {"hook_event_name": "Stop" | "Notification"}:
                yield Ended()
            case {"hook_event_name": "StopFailure"}:
                yield Ended(Cause.FAILED, message.get("last_assistant_message") or message["error"])

    def poll(self) -> Iterator[Event]:
        if self._record:
            yield from self._ledger.read_record(self._record)
            yield from self._ledger.read_subagent_records(self._record)


ENGINE = Claude
