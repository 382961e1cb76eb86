"""Plays the engines that `cw connect` opens through a server. Making one waits for it to open."""

import json
import threading
from pathlib import Path

lazy from websockets.sync.server import ServerConnection, unix_serve

from wakebus.supervisor.checks.rehearsal.agents.agent import Agent, Json
from wakebus.supervisor.checks.rehearsal.agents.codex import Codex
from wakebus.supervisor.checks.rehearsal.agents.opencode import Opencode
from wakebus.supervisor.checks.rehearsal.agents.reasonix import Reasonix
from wakebus.supervisor.checks.rehearsal.trial import Seat, has, lacks, same
from wakebus.supervisor.checks.rehearsal.trial.puppets import Arrivals


class Connected(Agent):
    """It expects the seat's own conversation, and the seat's `args` to be those of ARGS."""

    def await_wake(self) -> str:
        """Returns the prompt, and begins a turn."""
        raise NotImplementedError

    def has_wake_waiting(self) -> bool:
        raise NotImplementedError

    def write_in_new_conversation(self) -> None:
        raise NotImplementedError

    def end_turn(self, error: str | None = None) -> None:
        self._announce_end(error)


class ConnectedCodex(Connected, Codex):
    def __init__(self, seat: Seat) -> None:
        Agent.__init__(self, seat)
        has(self.puppet.arguments, "app-server", '--config=sandbox_mode="read-only"')
        self._received: Arrivals[Json] = Arrivals()
        address = self.option("listen") or ""
        server = unix_serve(self._receive, address.removeprefix("unix://"), ping_interval=None)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._respond("initialize", {})
        resumed = self._respond("thread/resume", {})
        same(resumed["sandbox"], "read-only")
        self.conversation = resumed["threadId"]
        self._rollout = self.puppet.folder / f"{self.conversation}.jsonl"
        self._rollout.touch()
        thread = {"id": self.conversation, "path": str(self._rollout), "status": {"type": "idle"}}
        self._respond(
            "thread/read", {"thread": thread | {"parentThreadId": "", "ephemeral": False}}
        )
        terminal = seat.booted("engine").arguments
        same(terminal, ["--remote", address, "--search", "resume", self.conversation])

    def _receive(self, connection: ServerConnection) -> None:
        self._connection = connection
        for message in connection:
            self._received.add(json.loads(message))

    def _respond(self, method: str, result: Json) -> Json:
        """To the next such request. Returns its parameters."""
        while (request := self._received.take(f"the runner's {method}"))["method"] != method:
            pass
        self.emit(id=request["id"], result=result)
        return dict(request["params"])

    def emit(self, **message: object) -> None:
        self._connection.send(json.dumps(message))

    def await_wake(self) -> str:
        turn = self._respond("turn/start", {})
        same(turn["threadId"], self.conversation)
        self._notify("thread/status/changed", status={"type": "active"})
        return str(turn["input"][0]["text"])

    def has_wake_waiting(self) -> bool:
        return any(it["method"] == "turn/start" for it in self._received.waiting.copy())

    def write_in_new_conversation(self) -> None:
        self.conversation = "ses_new"
        for name, parent in ((self.conversation, ""), ("ses_subagent", self.conversation)):
            thread = {"id": name, "parentThreadId": parent, "ephemeral": False}
            self.emit(
                method="thread/started", params={"thread": thread | {"status": {"type": "active"}}}
            )

    def _announce_end(self, error: str | None) -> None:
        self._notify("thread/status/changed", status={"type": "systemError" if error else "idle"})
        super()._announce_end(error)


class ConnectedOpencode(Connected, Opencode):
    _chosen_agent: str | None = None

    def __init__(self, seat: Seat) -> None:
        Agent.__init__(self, seat)
        self._listen()
        same(json.loads(self.puppet.env["OPENCODE_CONFIG_CONTENT"])["model"], "any/chosen")
        terminal = Agent(seat)
        has(terminal.puppet.arguments, "attach", "--pure")
        lacks(terminal.puppet.arguments, "--auto", "--model")
        self.conversation = terminal.option("session") or ""

    def await_wake(self) -> str:
        prompt = self._next_call(f"/session/{self.conversation}/prompt_async".__eq__)
        same(prompt.get("agent"), self._chosen_agent)  # A wake keeps what the person chose.
        self._begin_turn()
        return str(prompt["parts"][0]["text"])

    def _begin_turn(self) -> None:
        self._chosen_agent = "plan"
        written = {"role": "user", "sessionID": self.conversation, "agent": "plan", "model": {}}
        self._announce("message.updated", info=written)
        self._announce("session.status", status={"type": "busy"})

    def has_wake_waiting(self) -> bool:
        return any(path.endswith("/prompt_async") for path, _ in self._new_calls.waiting.copy())

    def write_in_new_conversation(self) -> None:
        self.conversation = "ses_new"
        self._begin_turn()


class ConnectedReasonix(Connected, Reasonix):
    def __init__(self, seat: Seat) -> None:
        Agent.__init__(self, seat)
        self._listen()
        same((self.option("model"), self.option("permission-mode")), ("chosen", None))
        same(Path(self.option("token-file") or "").stat().st_mode & 0o077, 0)
        self.conversation = self._next_call("/resume".__eq__)["sessionId"]

    def await_wake(self) -> str:
        item = self._next_call("/inbox/items".__eq__)
        same(item["intent"], "followup")
        self.emit(kind="turn_started", sessionId=self.conversation)
        return str(item["input"])

    def has_wake_waiting(self) -> bool:
        return any(path == "/inbox/items" for path, _ in self._new_calls.waiting.copy())

    def write_in_new_conversation(self) -> None:
        self.conversation = "ses_new"
        self.emit(kind="turn_started", sessionId=self.conversation)


CONNECTED: dict[str, type[Connected]] = {
    "codex": ConnectedCodex,
    "opencode": ConnectedOpencode,
    "reasonix": ConnectedReasonix,
}
ARGS = {
    "codex": ["--sandbox", "read-only", "--search"],
    "opencode": ["--auto", "--model", "any/chosen", "--pure"],
    "reasonix": ["--permission-mode", "read-only", "--model", "chosen"],
}
