"""Plays codex's app server."""

import json
import tomllib
from collections.abc import Mapping
from datetime import UTC, datetime

from wakebus.supervisor.checks.rehearsal.agents.agent import Agent, new_id
from wakebus.supervisor.checks.rehearsal.trial import Seat, lacks, same


class Codex(Agent):
    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        same(self.puppet.arguments[0], "app-server")
        asked = self._next(lambda it: it.get("method") == "config/read")
        self.emit(id=asked["id"], result={"config": {}})
        opening = self._next(lambda it: it.get("method") in ("thread/start", "thread/resume"))
        lacks(opening["params"].values(), "never", "danger-full-access")
        self.resumed = opening["params"].get("threadId")
        self.conversation = self.resumed or new_id()
        self._rollout = self.puppet.folder / f"{self.conversation}.jsonl"
        self._rollout.touch()
        thread = {"id": self.conversation, "path": str(self._rollout)}
        self.emit(id=opening["id"], result={"thread": thread})
        turn = self._next(lambda it: it.get("method") == "turn/start")
        self.prompt = turn["params"]["input"][0]["text"]
        self._notify("turn/started")

    def _notify(self, method: str, **params: object) -> None:
        self.emit(method=method, params={"threadId": self.conversation, **params})

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        server = tomllib.loads(self.puppet.arguments[-1])["mcp_servers"]["wakebus"]
        same(server["default_tools_approval_mode"], "approve")
        passed_on = {"PATH", "HOME", *server["env_vars"]}
        # Python's own are for running the code under test.
        env = {k: v for k, v in self.puppet.env.items() if k in passed_on or k.startswith("PYTHON")}
        return [server["command"], *server["args"]], env

    def use_tokens(self, fresh: int, cached: int, output: int) -> None:
        used = {
            "input_tokens": fresh + cached,
            "cached_input_tokens": cached,
            "output_tokens": output,
        }
        record = {"thread_id": self.conversation, "model": "priced-model", "usage": used}
        now = datetime.now(UTC).isoformat()
        with self._rollout.open("a") as file:
            print(
                json.dumps({"timestamp": now, "type": "token_usage_record", "payload": record}),
                file=file,
            )

    def may_run(self, command: str) -> bool:
        asked = {"threadId": self.conversation, "turnId": "turn", "command": command}
        self.emit(id=1, method="item/commandExecution/requestApproval", params=asked)
        return bool(self._next(lambda it: "result" in it)["result"]["decision"] == "accept")

    def _announce_end(self, error: str | None) -> None:
        self._notify("turn/completed", turn={"error": error and {"message": error}})
