"""Plays `opencode serve`."""

import copy
import json
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from wakebus.supervisor.checks.rehearsal.agents.agent import Json, new_id
from wakebus.supervisor.checks.rehearsal.agents.served import ServedAgent
from wakebus.supervisor.checks.rehearsal.trial import Seat, has, same


class Opencode(ServedAgent):
    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        fresh = self._listen()
        self.settings = self._next_call(lambda path: path.endswith("/prompt_async"))
        if not self.settings:  # It was asked for a conversation that is gone.
            return
        self.prompt = self.settings["parts"][0]["text"]
        self.conversation = self.calls[-1][0].split("/")[2]
        self.resumed = None if self.conversation == fresh else self.conversation
        if created := dict(self.calls).get("/session"):
            has(created["permission"], {"permission": "question", "action": "deny", "pattern": "*"})
            has(created, "title")  # or it would make a model call that it does not report
        self._announce("session.status", status={"type": "busy"})

    def model(self) -> str:
        return "{providerID}/{modelID}".format_map(self.settings["model"])

    def _listen(self) -> str:
        """Returns the id that a new conversation gets."""
        same(self.option("hostname"), "127.0.0.1")
        env, fresh = self.puppet.env, f"ses{new_id()[:8]}"
        login = f"{env['OPENCODE_SERVER_USERNAME']}:{env['OPENCODE_SERVER_PASSWORD']}".encode()
        port = self._serve(("Authorization", f"Basic {b64encode(login).decode()}"), {"id": fresh})
        self.puppet.print(f"listening on http://127.0.0.1:{port}")
        return fresh

    def _announce(self, kind: str, **details: object) -> None:
        self.emit(type=kind, properties={"sessionID": self.conversation, **details})

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        env = self.puppet.env
        rules = json.loads(env["OPENCODE_PERMISSION"])
        same([name for name, rule in rules.items() if rule == "allow"], ["wakebus_*"])
        return json.loads(env["OPENCODE_CONFIG_CONTENT"])["mcp"]["wakebus"]["command"], env

    def _new_part(self, kind: str, **details: object) -> Json:
        """Of a new message from the model."""
        message = {"id": new_id(), "role": "assistant", "sessionID": self.conversation}
        model = {"modelID": "priced-model", "providerID": "any"}
        self._announce(
            "message.updated", info={**message, **model, "time": {"created": time.time() * 1000}}
        )
        return {"id": new_id(), "messageID": message["id"], "type": kind, **details}

    def use_tokens(self, fresh: int, cached: int, output: int) -> None:
        used = {
            "input": fresh,
            "output": output - 1,
            "reasoning": 1,
            "cache": {"read": cached, "write": 0},
        }
        part = self._new_part("step-finish", tokens=used)
        for _ in range(2):  # as the real one does
            self._announce("message.part.updated", part=part)

    def use_subagent_tokens(self, output: int) -> None:
        subagent = copy.copy(self)
        subagent.conversation = new_id()
        subagent.use_tokens(0, 0, output)
        subagent._announce("session.idle")

    @contextmanager
    def _in_command(self, command: str, **result: str) -> Iterator[str]:
        part = self.begin_command(command)
        yield part["callID"]
        ended = {**part["state"], **result, "status": "completed"}
        self._announce("message.part.updated", part=part | {"state": ended})
        nothing = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
        finish = {"id": new_id(), "type": "step-finish", "tokens": nothing}
        self._announce("message.part.updated", part=part | finish)

    def may_run(self, command: str) -> bool:
        with self._in_command(command) as call:  # One call may need several permissions.
            return self._is_granted("bash", call) and self._is_granted("external_directory", call)

    def _is_granted(self, permission: str, call: str) -> bool:
        self._announce(
            "permission.asked", id=new_id(), permission=permission, tool={"callID": call}
        )
        answer = self._next_call(lambda path: path.endswith("/reply"))
        self.refusal = answer.get("message")
        return bool(answer["reply"] == "once")

    def stream(self, piece: str) -> None:
        self._announce("message.part.delta", delta=piece)

    def ask_user(self) -> None:
        """Returns once the runner has refused."""
        self._announce("question.asked", id="one")
        self._next_call("/question/one/reject".__eq__)

    def say(self, text: str) -> None:
        part = self._new_part("text", text=text, time={"end": 1})
        self._announce("message.part.updated", part=part)

    def run_command(self, command: str, output: str, *, is_refused: bool = False) -> None:
        error = "The user has specified a rule" * is_refused
        with self._in_command(command, output=output, error=error):
            pass

    def reach_usage_limit(self, resets: int) -> None:
        retry = {"type": "retry", "message": "Limit reached", "attempt": 1, "next": resets * 1000}
        self._announce("session.status", status=retry)
        self._leave()
        self.puppet.await_end()

    def retry(self) -> None:
        self._retries += 1
        retry = {"type": "retry", "message": "Overloaded", "attempt": self._retries, "next": 0}
        self._announce("session.status", status=retry)

    def begin_command(self, command: str) -> Json:
        given = {"command": command, "description": new_id(), "timeout": new_id()}
        state = {"status": "running", "time": {}, "input": given}
        part = self._new_part("tool", tool="bash", callID=new_id(), state=state)
        self._announce("message.part.updated", part=part)
        return part

    def compact(self) -> None:
        """Recovers from a conversation that was too long."""
        self._announce("session.error", error={"name": "ContextOverflowError"})
        self._announce("session.compacted")

    def overflow(self) -> None:
        self._fail({"name": "ContextOverflowError"})

    def reject(self) -> None:
        self._fail({"name": "APIError", "data": {"statusCode": 400}})

    def _fail(self, error: Json) -> None:
        self._announce("session.error", error=error)
        self._announce("session.idle")
        self._leave()

    def _announce_end(self, error: str | None) -> None:
        if error:
            self._announce("session.error", error={"name": "APIError", "data": {"message": error}})
        self._announce("session.idle")
