"""Plays `opencode serve`."""

import json
import time
from base64 import b64encode
from collections.abc import Mapping

from wakebus.supervisor.checks.rehearsal.agents.agent import new_id
from wakebus.supervisor.checks.rehearsal.agents.served import ServedAgent
from wakebus.supervisor.checks.rehearsal.trial import Seat, same


class Opencode(ServedAgent):
    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        same(self.option("hostname"), "127.0.0.1")
        env, fresh = self.puppet.env, f"ses{new_id()[:8]}"
        login = f"{env['OPENCODE_SERVER_USERNAME']}:{env['OPENCODE_SERVER_PASSWORD']}".encode()
        port = self._serve(("Authorization", f"Basic {b64encode(login).decode()}"), {"id": fresh})
        self.puppet.print(f"listening on http://127.0.0.1:{port}")
        self.prompt = self._next_call(lambda path: path.endswith("/prompt_async"))["parts"][0][
            "text"
        ]
        self.conversation = self.calls[-1][0].split("/")[2]
        self.resumed = None if self.conversation == fresh else self.conversation
        self._announce("session.status", status={"type": "busy"})

    def _announce(self, kind: str, **details: object) -> None:
        self.emit(type=kind, properties={"sessionID": self.conversation, **details})

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        env = self.puppet.env
        same(json.loads(env["OPENCODE_PERMISSION"]), {"wakebus_*": "allow"})
        return json.loads(env["OPENCODE_CONFIG_CONTENT"])["mcp"]["wakebus"]["command"], env

    def use_tokens(self, fresh: int, cached: int, output: int) -> None:
        message = {"id": new_id(), "role": "assistant", "sessionID": self.conversation}
        model = {"modelID": "priced-model", "providerID": "any"}
        self._announce(
            "message.updated", info={**message, **model, "time": {"created": time.time() * 1000}}
        )
        used = {
            "input": fresh,
            "output": output - 1,
            "reasoning": 1,
            "cache": {"read": cached, "write": 0},
        }
        part = {"id": new_id(), "messageID": message["id"], "type": "step-finish", "tokens": used}
        for _ in range(2):  # as the real one does
            self._announce("message.part.updated", part=part)

    def may_run(self, command: str) -> bool:
        self._announce(
            "permission.asked", id=new_id(), permission="bash", patterns=[command], metadata={}
        )
        return bool(self._next_call(lambda path: path.endswith("/reply"))["reply"] == "once")

    def _announce_end(self, error: str | None) -> None:
        if error:
            self._announce("session.error", error={"name": "APIError", "data": {"message": error}})
        self._announce("session.idle")
