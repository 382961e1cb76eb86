"""Reasonix, through `reasonix serve`. A person uses that server's web interface.

Its terminal interface has no way in for a wake. `reasonix run` prints the same events and has more
options, but cannot ask for a permission, so it boots the seats that do not ask or need an option.
"""

import json
import secrets
import signal
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import Any, ClassVar

from wakebus.base.errors import Refused
from wakebus.client.checkouts.worktree import put_back, read_or_empty
from wakebus.engines import streams
from wakebus.engines.events import Json
from wakebus.engines.http_client import HttpClient, HttpError
from wakebus.engines.interface import ConversationGone, Engine, Live, Run
from wakebus.engines.npm_launcher import native_program
from wakebus.engines.processes import piped, serving, signal_group
from wakebus.engines.programs.reasonix_events import BUS_TOOLS, Events, Server, primed
from wakebus.engines.versions import install_command, installed_version, why_unsupported
from wakebus.engines.wiring import add_mcp_server, options

MODES = ("read-only", "workspace-write", "danger-full-access")
MCP_FILE, SETTINGS_FILE = ".mcp.json", "reasonix.toml"
OUR_SETTINGS = "\n# Added by wakebus, so that this seat can commit.\n"


class Reasonix(Engine):
    program = "reasonix"
    package = "reasonix"
    tested_version = "1.38.11"
    unsupported_from = "2"
    native_in_npm = "@reasonix/cli-*/bin/reasonix"
    editing: ClassVar[Json] = {"args": ["--permission-mode", "workspace-write"]}
    wiring_files = (MCP_FILE, SETTINGS_FILE)
    gone = "no session matches"

    @contextmanager
    def boot(self, prompt: str, conversation: str | None) -> Iterator[Run]:
        add_mcp_server(Path(MCP_FILE))
        parser = options()
        parser.add_argument("--permission-mode", default="workspace-write")
        parser.add_argument("--add-dir", action="append", default=[])
        parser.add_argument("--model")
        parser.add_argument("--max-steps")
        picked, only_for_run = parser.parse_known_args(self.launch.args)
        if only_for_run or picked.permission_mode not in MODES or not self.launch.approvals:
            with self._run(prompt, conversation) as run:
                yield run
            return

        self._open_sandbox()
        given = {"--model": picked.model, "--max-steps": picked.max_steps}
        args = [f"{name}={value}" for name, value in given.items() if value]
        with self._serving(args, process_group=0) as (process, client, _):
            (self.launch.folder / "token").unlink()  # With it, the agent could approve its calls.
            try:
                if conversation and not _resume(client, conversation):
                    self._require_version_1()  # or a good conversation would be given up
                    raise ConversationGone
                client.call("/tool-approval-mode", {"mode": picked.permission_mode})
            except HttpError:
                self._require_version_1()
                raise
            writable = [Path(folder).resolve() for folder in picked.add_dir + self.launch.writable]
            driver = Server(client, is_fresh=not conversation, is_attended=False, writable=writable)

            def close() -> None:
                client.unsubscribe()  # It would not exit while it has a subscriber.
                signal_group(process.pid)

            yield Run(process, driver, client.subscribe("/events"), close)

    def _require_version_1(self) -> None:
        """Version 2 would work without the bus's tools. Asking takes time, so most wakes do not."""
        try:
            version = installed_version(native_program(self) or self.program, self.environment)
        except Refused:  # A wrapper need not tell, and a missing program is named at its start.
            return
        if why := why_unsupported(Reasonix, version):
            raise Refused(f"{why}. Run: {install_command(Reasonix)}")

    def _open_sandbox(self) -> None:
        """`serve` has no --add-dir. Without this, a commit works only when the model asks again."""
        if not self.launch.writable:
            return
        home = Path(self.environment.get("REASONIX_HOME") or Path.home() / ".reasonix")
        file = Path(SETTINGS_FILE)
        projects = read_or_empty(file).partition(OUR_SETTINGS)[0]
        with suppress(tomllib.TOMLDecodeError):  # reasonix says what is wrong
            if "sandbox" not in tomllib.loads(projects):
                usual = tomllib.loads(read_or_empty(home / "config.toml")).get("sandbox", {})
                folders = [*usual.get("allow_write", []), *self.launch.writable]
                table = f"[sandbox]\nallow_write = {json.dumps(folders, ensure_ascii=False)}\n"
                put_back(file, projects + OUR_SETTINGS + table)

    @contextmanager
    def _run(self, prompt: str, conversation: str | None) -> Iterator[Run]:
        self._require_version_1()
        resume = ["--resume", conversation] if conversation else []
        wiring = ["--allowed-tools", ",".join(BUS_TOOLS), "--output-format", "stream-json"]
        wiring += [f"--add-dir={folder}" for folder in self.launch.writable]
        with piped(self, ["run", *self.launch.args, *wiring, *resume]) as (process, stdin, output):
            streams.send(stdin, primed(prompt, is_fresh=not conversation))
            streams.close(stdin)
            yield Run(process, Events(), output, close=lambda: None)

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        self._require_version_1()
        add_mcp_server(Path(MCP_FILE))
        self._open_sandbox()
        parser = options()
        # `serve` has none of these options: it asks the person instead.
        parser.add_argument("--permission-mode")
        parser.add_argument("--allowed-tools", "--allowedTools")
        parser.add_argument("--add-dir")
        with self._serving(parser.parse_known_args(self.launch.args)[1]) as (process, client, key):
            conversation = self.launch.conversation
            is_fresh = not (conversation and _resume(client, conversation))
            driver = Server(client, is_fresh=is_fresh, is_attended=True, writable=[])
            messages = client.subscribe("/events")
            print(f"Open {client.url}/?token={key}\nCtrl-C ends the session.", flush=True)
            yield Live(partial(self._wait_for_ctrl_c, process), driver, messages)

    def _wait_for_ctrl_c(self, server: Popen[bytes]) -> int:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.wait()
            raise Refused(f"`reasonix serve` has ended. See {self.launch.folder}/server.log")
        return 0

    @contextmanager
    def _serving(
        self, args: list[str], **how: Any
    ) -> Iterator[tuple[Popen[bytes], HttpClient, str]]:
        password = secrets.token_urlsafe()
        password_file, port_file = self.launch.folder / "token", self.launch.folder / "port"
        password_file.touch(0o600)
        password_file.write_text(password)
        port_file.unlink(missing_ok=True)
        server = ["serve", *args, "--addr", "127.0.0.1:0", "--port-file", str(port_file)]
        server += ["--auth", "token", "--token-file", str(password_file)]

        def address() -> str:
            if written := port_file.read_text().strip():
                return written
            raise ConnectionRefusedError

        with (
            serving(self, server, address, **how) as (process, bound),
            HttpClient(f"http://{bound}", {"Cookie": f"reasonix_token={password}"}) as client,
        ):
            yield process, client, password


def _resume(client: HttpClient, conversation: str) -> bool:
    """Whether the conversation still exists."""
    try:
        client.call("/resume", {"sessionId": conversation})
    except HttpError as error:
        if "not found" not in str(error) and error.status != 404:
            raise
        return False
    return True


ENGINE = Reasonix
