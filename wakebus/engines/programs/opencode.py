"""opencode: `opencode run` for a headless turn; in a terminal, `attach` to a server of its own."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar

from wakebus.base.errors import Refused
from wakebus.engines.interface import Engine, Json, Launch, Live, Ready, Started, Turn
from wakebus.engines.processes import running, serving
from wakebus.engines.wiring import SERVER, options

if TYPE_CHECKING:
    from wakebus.engines.http_client import Control

CONFIG = "OPENCODE_CONFIG_CONTENT"
PERMISSION = "OPENCODE_PERMISSION"
REFUSAL = re.compile("The user (rejected permission|has specified a rule)")


class Opencode(Engine):
    program = "opencode"
    package = "opencode-ai"
    tested_version = "1.19.5"
    editing: ClassVar[Json] = {"env": {PERMISSION: '{"edit": "allow"}'}}
    gone = "Session not found"

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        server = {"type": "local", "command": ["cw", "mcp"], "timeout": 60_000}
        self._add(CONFIG, mcp=self._settings(CONFIG).get("mcp", {}) | {SERVER: server})
        # The last rule that matches wins, and this variable's rules come last.
        self._add(PERMISSION, **{f"{SERVER}_*": "allow"})

    def _settings(self, variable: str) -> Json:
        try:
            return {**json.loads(self.environment.get(variable) or "{}")}
        except (ValueError, TypeError) as error:
            raise Refused(f"{variable} is not a JSON object: {error}") from None

    def _add(self, variable: str, **settings: object) -> None:
        self.environment[variable] = json.dumps(self._settings(variable) | settings)

    def headless(self, prompt: str, conversation: str | None) -> tuple[list[str], str]:
        resume = ["--session", conversation] if conversation else []
        return ["run", *self.launch.args, "--format", "json", *resume], prompt

    def read(self, event: Json, turn: Turn) -> None:
        turn.conversation = turn.conversation or event.get("sessionID")
        if event.get("type") == "error":
            turn.failure = _describe(event["error"])
        _read_part(event.get("part", {}), turn)

    @contextmanager
    def interactive(self) -> Iterator[Live]:
        from wakebus.engines.http_client import TIMEOUT_SECONDS, Control

        parser = options()
        parser.add_argument("-m", "--model")
        parser.add_argument("--agent", dest="default_agent")
        # `attach` has no --auto: the person is asked instead.
        picked, rest = parser.parse_known_args([arg for arg in self.launch.args if arg != "--auto"])
        self._add(CONFIG, **{name: value for name, value in vars(picked).items() if value})
        password = secrets.token_urlsafe()
        self.environment |= {
            "OPENCODE_SERVER_USERNAME": SERVER,
            "OPENCODE_SERVER_PASSWORD": password,
        }
        server = ["serve", "--hostname", "127.0.0.1", "--port", "0"]
        with serving(self, server, self._announced_url) as url, Control(url) as control:
            control.auth = (SERVER, password)
            session = self.launch.conversation
            if not (session and control.get(f"{url}/session/{session}", timeout=TIMEOUT_SECONDS)):
                # Made first, since a terminal that is still starting ignores being sent to one.
                session = control.call("/session", {})["id"]
            client = Client(control, session)
            with running(self, ["attach", url, "--session", session, *rest]) as terminal:
                yield Live(terminal.wait, client.wake, client.events())

    def _announced_url(self) -> str:
        log = (self.launch.folder / "server.log").read_text(errors="replace")
        if announced := re.search(r"listening on (http://127\.0\.0\.1:\d+)\s", log):
            return announced[1]
        raise ConnectionRefusedError


class Client:
    """Follows the conversation that the person last wrote in."""

    def __init__(self, control: "Control", session: str) -> None:
        self._control = control
        self._session = session
        self._events = control.subscribe("/event")
        self._choices: Json = {}

    def wake(self, text: str) -> None:
        prompt = {"parts": [{"type": "text", "text": text}]} | self._choices
        self._control.call(f"/session/{self._session}/prompt_async", prompt)

    def events(self) -> Iterator[Ready | Started | Turn]:
        yield Ready()
        turn = None
        for event in self._events:
            details = event.get("properties", {})
            session = details.get("sessionID")
            if session != self._session:
                if turn or not self._is_persons_prompt(event):
                    continue
                self._session = session
            match event["type"], details:
                case "message.updated", {"info": {"role": "user"} as prompt}:
                    # A wake must not move a person who chose the plan agent to one that edits.
                    self._choices = {"agent": prompt["agent"], "model": prompt["model"]}
                case "session.status", {"status": {"type": "busy"}} if turn is None:
                    turn = Turn()
                    yield Started(session)
                case "message.part.updated", {"part": part} if turn:
                    _read_part(part, turn)
                case "session.error", {"error": error} if error["name"] != "MessageAbortedError":
                    turn = turn or Turn()
                    turn.failure = _describe(error)
                case "session.idle", _ if turn:  # It comes twice after an error.
                    yield turn
                    turn = None

    def _is_persons_prompt(self, event: Json) -> bool:
        match event:
            case {"type": "message.updated", "properties": {"info": {"role": "user"} as prompt}}:
                session = self._control.get(f"{self._control.url}/session/{prompt['sessionID']}")
                return session.ok and "parentID" not in session.json()
        return False


def _read_part(part: Json, turn: Turn) -> None:
    match part:
        case {"type": "step-finish", "tokens": tokens}:
            turn.input_tokens += tokens["input"] + sum(tokens["cache"].values())
            turn.output_tokens += tokens["output"] + tokens["reasoning"]
        case {"type": "tool", "state": {"error": error}} if REFUSAL.match(error):
            turn.denied.add(part["tool"])


def _describe(error: Json) -> str:
    return str(error.get("data", {}).get("message") or error["name"])


ENGINE = Opencode
