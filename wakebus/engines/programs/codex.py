"""Codex, through an app server of the seat's own.

`codex exec` cannot ask for a permission. The shared daemon will not do either: it gives every
thread the environment, and so the seat, of whichever terminal started it.
"""

import json
import tomllib
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import ClassVar

lazy from websockets.sync.client import ClientConnection, unix_connect

from wakebus.base.errors import Refused
from wakebus.engines import streams
from wakebus.engines.events import Json
from wakebus.engines.interface import Engine, Live, Run
from wakebus.engines.nudges import claimed
from wakebus.engines.processes import piped, running, serving
from wakebus.engines.programs.codex_server import BootedThread, PersonsThread
from wakebus.engines.wiring import MCP_ENTRY, SERVER, options


class Codex(Engine):
    program = "codex"
    package = "@openai/codex"
    tested_version = "0.183.0"
    native_in_npm = "@openai/codex-*/vendor/*/bin/codex"
    editing: ClassVar[Json] = {"args": ["--sandbox", "workspace-write"]}
    gone = "no rollout found"
    api_keys = ("CODEX_API_KEY",)
    child_variables = ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_TOOL_CALL_ID")

    def _wiring(self) -> list[str]:
        # Codex empties an MCP server's environment, apart from the variables named here.
        variables = [name for name in self.environment if name.startswith(("CW_", "PG", "XDG_"))]
        server = MCP_ENTRY | {
            "env_vars": variables,
            "default_tools_approval_mode": "approve",
            "required": True,
            "startup_timeout_sec": 60,
        }
        table = ", ".join(f"{name}={json.dumps(value)}" for name, value in server.items())
        return ["--config", f"mcp_servers.{SERVER}={{{table}}}"]

    @contextmanager
    def boot(self, prompt: str, conversation: str | None) -> Iterator[Run]:
        sandbox, settings, rest = self._split_args()
        picked, rest = _exec_options().parse_known_args(rest)
        folder = Path(picked.cd or ".").resolve()
        thread: Json = {"sandbox": sandbox, "model": picked.model}
        if conversation or picked.cd:  # Given a folder, a new thread would record it as trusted.
            thread["cwd"] = str(folder)
        if writable := [*picked.add_dir, *self.launch.writable]:
            added = [str((folder / path).resolve()) for path in writable]
            thread["runtimeWorkspaceRoots"] = [str(folder), *added]
        if picked.profile:
            thread["config"] = self._read_profile(picked.profile)
        if picked.oss or picked.local_provider:
            thread["modelProvider"] = picked.local_provider or "ollama"
        if picked.approve_for_me:
            thread |= {"sandbox": "workspace-write", "approvalsReviewer": "auto_review"}
        elif not self.launch.approvals:
            thread["approvalPolicy"] = "never"

        args = ["app-server", *rest, *settings, *self._wiring()]
        with piped(self, args) as (process, stdin, output):
            driver = BootedThread(partial(streams.send, stdin), conversation, thread)
            yield Run(process, driver, output, partial(streams.close, stdin))

    def _read_profile(self, name: str) -> Json:
        home = Path(self.environment.get("CODEX_HOME") or Path.home() / ".codex")
        try:
            return tomllib.loads((home / f"{name}.config.toml").read_text("utf-8"))
        except (OSError, ValueError) as error:
            raise Refused(f"the profile {name} cannot be read: {error}") from None

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        sandbox, settings, terminal_args = self._split_args()
        if self.launch.writable:
            roots = json.dumps(self.launch.writable, ensure_ascii=False)
            settings.insert(0, f"--config=sandbox_workspace_write.writable_roots={roots}")
        path = self.launch.nudge_socket + "c"
        server = ["app-server", "--listen", f"unix://{path}", *settings, *self._wiring()]

        def connect() -> ClientConnection:
            return unix_connect(path, compression=None, max_size=None, ping_interval=None)

        with claimed(path), serving(self, server, connect) as (_, connection), connection:
            messages = map(str, connection)
            driver = PersonsThread(connection.send, messages)
            conversation = self.launch.conversation
            if conversation and driver.resume(conversation, sandbox):
                terminal_args += ["resume", conversation]
            with running(self, ["--remote", f"unix://{path}", *terminal_args]) as terminal:
                yield Live(terminal.wait, driver, messages)

    def _split_args(self) -> tuple[str | None, list[str], list[str]]:
        """The sandbox, the server's settings, and the rest.

        A terminal may not set permissions when it resumes on a server, so the server does.
        """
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


def _exec_options() -> ArgumentParser:
    """Options of `codex exec` that become settings of the thread, or that need no doing."""
    parser = options()
    for names in (("-m", "--model"), ("-p", "--profile"), ("-C", "--cd"), ("--local-provider",)):
        parser.add_argument(*names)
    parser.add_argument("--add-dir", action="append", default=[])
    parser.add_argument("--color")
    for name in ("--oss", "--approve-for-me", "--json"):
        parser.add_argument(name, action="store_true")
    return parser


ENGINE = Codex
