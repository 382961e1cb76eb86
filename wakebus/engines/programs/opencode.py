"""opencode, through a server of the seat's own. A person's terminal attaches to that server."""

import json
import re
import secrets
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from signal import SIGKILL
from subprocess import Popen
from typing import Any, ClassVar

from wakebus.base.errors import Refused
from wakebus.engines.events import Json
from wakebus.engines.http_client import HttpClient, HttpError
from wakebus.engines.interface import ConversationGone, Engine, Live, Run
from wakebus.engines.processes import running, serving, signal_group
from wakebus.engines.programs.opencode_server import Server
from wakebus.engines.wiring import MCP_ENTRY, SERVER, options

CONFIG = "OPENCODE_CONFIG_CONTENT"
PERMISSION = "OPENCODE_PERMISSION"
# Tools that need a person at the terminal. `opencode run` leaves out the same ones.
UNATTENDED = [
    {"permission": name, "action": "deny", "pattern": "*"}
    for name in ("question", "plan_enter", "plan_exit")
]


class Opencode(Engine):
    program = "opencode"
    package = "opencode-ai"
    tested_version = "1.19.6"
    editing: ClassVar[Json] = {"env": {PERMISSION: '{"edit": "allow", "bash": "ask"}'}}

    @contextmanager
    def boot(self, prompt: str, conversation: str | None) -> Iterator[Run]:
        # These are options of `opencode run`, which the server takes in other ways.
        parser = options()
        for names in (("-m", "--model"), ("--agent",), ("--variant",), ("--dir",), ("--format",)):
            parser.add_argument(*names)
        parser.add_argument("--title")
        parser.add_argument("--auto", action="store_true")
        parser.add_argument("--thinking", action="store_true")
        picked, rest = parser.parse_known_args(self.launch.args)
        choices = {name: value for name in ("agent", "variant") if (value := vars(picked)[name])}
        if picked.model:
            provider, _, model = picked.model.partition("/")
            choices["model"] = {"providerID": provider, "modelID": model}

        with self._serving(rest, process_group=0, cwd=picked.dir) as (process, client):
            if conversation and not _exists(client, conversation):
                raise ConversationGone
            # With a title, it makes no unreported model call to think of one.
            title = picked.title or f"{SERVER}: {self.environment['CW_SEAT']}"
            new = {"title": title, "permission": UNATTENDED}
            session = conversation or client.call("/session", new)["id"]
            driver = Server(
                client,
                session,
                choices,
                is_attended=False,
                allows_all=picked.auto,
                writable=self.launch.writable,
            )
            # All that it has announced is in its database already.
            close = partial(signal_group, process.pid, SIGKILL)
            yield Run(process, driver, client.subscribe("/event"), close)

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        parser = options()
        parser.add_argument("-m", "--model")
        parser.add_argument("--agent", dest="default_agent")
        # `attach` has no --auto: the person is asked instead.
        picked, rest = parser.parse_known_args([arg for arg in self.launch.args if arg != "--auto"])
        self._add(CONFIG, **{name: value for name, value in vars(picked).items() if value})
        with self._serving([]) as (_, client):
            session = self.launch.conversation
            if not (session and _exists(client, session)):
                # Made first, since a terminal that is still starting ignores being sent to one.
                session = client.call("/session", {})["id"]
            messages = client.subscribe("/event")
            with running(self, ["attach", client.url, "--session", session, *rest]) as terminal:
                yield Live(terminal.wait, Server(client, session, {}, is_attended=True), messages)

    @contextmanager
    def _serving(self, args: list[str], **how: Any) -> Iterator[tuple[Popen[bytes], HttpClient]]:
        command = [MCP_ENTRY["command"], *MCP_ENTRY["args"]]
        bus = {"type": "local", "command": command, "timeout": 60_000}
        self._add(CONFIG, mcp=self._settings(CONFIG).get("mcp", {}) | {SERVER: bus})
        # The last rule that matches wins, and this variable's rules come last.
        self._add(PERMISSION, **{f"{SERVER}_*": "allow"})
        password = secrets.token_urlsafe()
        self.environment["OPENCODE_SERVER_USERNAME"] = SERVER
        self.environment["OPENCODE_SERVER_PASSWORD"] = password
        login = {"Authorization": "Basic " + b64encode(f"{SERVER}:{password}".encode()).decode()}
        server = ["serve", *args, "--hostname", "127.0.0.1", "--port", "0"]
        with (
            serving(self, server, self._announced_url, **how) as (process, url),
            HttpClient(url, login) as client,
        ):
            yield process, client

    def _announced_url(self) -> str:
        log = (self.launch.folder / "server.log").read_text(errors="replace")
        if announced := re.search(r"listening on (http://127\.0\.0\.1:\d+)\s", log):
            return announced[1]
        raise ConnectionRefusedError

    def _settings(self, variable: str) -> Json:
        try:
            return {**json.loads(self.environment.get(variable) or "{}")}
        except (ValueError, TypeError) as error:
            raise Refused(f"{variable} is not a JSON object: {error}") from None

    def _add(self, variable: str, **settings: object) -> None:
        self.environment[variable] = json.dumps(self._settings(variable) | settings)


def _exists(client: HttpClient, session: str) -> bool:
    if not re.fullmatch(r"ses\w+", session):  # another engine's
        return False
    try:
        client.call(f"/session/{session}")
    except HttpError as error:
        if error.status != 404:
            raise
        return False
    return True


ENGINE = Opencode
