"""Plays codex's app server."""

import copy
import json
import tomllib
from collections.abc import Mapping
from datetime import UTC, datetime

from wakebus.supervisor.checks.rehearsal.agents.agent import GONE, Agent, Json, new_id
from wakebus.supervisor.checks.rehearsal.trial import Seat, lacks, same


class Codex(Agent):
    def __init__(self, seat: Seat, *, may_ask: bool = True) -> None:
        super().__init__(seat)
        same(self.puppet.arguments[0], "app-server")
        asked = self._next(lambda it: it.get("method") == "config/read")
        self.emit(id=asked["id"], result={"config": {"model": "configured"}})
        opening = self._next(lambda it: it.get("method") in ("thread/start", "thread/resume"))
        self.settings: Json = opening["params"]
        lacks(self.settings.values(), "danger-full-access")
        same(self.settings["approvalPolicy"] != "never", may_ask)
        self.resumed = opening["params"].get("threadId")
        if self.resumed == GONE:
            self.emit(id=opening["id"], error={"message": "no rollout found"})
            self._leave()
            return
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

    def use_subagent_tokens(self, output: int) -> None:
        subagent = copy.copy(self)
        subagent.conversation, subagent._rollout = new_id(), self._rollout.with_suffix(".sub")
        subagent.use_tokens(0, 0, output)
        subagent._notify("turn/started")
        asked = self._next(lambda it: it.get("method") == "thread/read")
        thread = {"id": subagent.conversation, "path": str(subagent._rollout)}
        self.emit(id=asked["id"], result={"thread": thread})

    def may_run(self, command: str) -> bool:
        asked = {"threadId": self.conversation, "turnId": "turn", "command": command}
        self.emit(id=1, method="item/commandExecution/requestApproval", params=asked)
        return bool(self._next(lambda it: "result" in it)["result"]["decision"] == "accept")

    def may_edit(self, path: str) -> bool:
        item = {"type": "fileChange", "id": new_id(), "changes": [{"path": path}]}
        self._notify("item/started", item=item)
        asked = {"threadId": self.conversation, "turnId": "turn", "itemId": item["id"]}
        self.emit(id=2, method="item/fileChange/requestApproval", params=asked)
        return bool(self._next(lambda it: "result" in it)["result"]["decision"] == "accept")

    def say(self, text: str) -> None:
        self._notify("item/completed", item={"type": "agentMessage", "text": text})

    def run_command(self, command: str, output: str, *, is_refused: bool = False) -> None:
        item = {"type": "commandExecution", "id": new_id(), "command": command}
        self._notify("item/started", item=item)
        ending = {"status": "declined" if is_refused else "completed", "exitCode": 0}
        self._notify("item/completed", item={**item, **ending, "aggregatedOutput": output})

    def reach_usage_limit(self, resets: int) -> None:
        full = {"usedPercent": 100, "resetsAt": resets}
        with_room = {"usedPercent": 40, "resetsAt": resets + 86400}
        limits = {"primary": full, "secondary": with_room}
        self._notify("account/rateLimits/updated", rateLimits=limits)
        self._fail("usageLimitExceeded")
        self.puppet.await_end()

    def overflow(self) -> None:
        self._fail("contextWindowExceeded")

    def retry(self) -> None:
        self._notify("error", willRetry=True, error={"message": "Overloaded"})

    def may_use_other_server(self) -> bool:
        meta = {"codex_approval_kind": "mcp_tool_call", "tool_params": {"page": 7}}
        asked = {"threadId": self.conversation, "turnId": "turn", "_meta": meta}
        asked |= {"serverName": "wiki", "message": "Delete?"}
        self.emit(id=3, method="mcpServer/elicitation/request", params=asked)
        return bool(self._next(lambda it: "result" in it)["result"]["action"] == "accept")

    def reach_own_cap(self) -> None:
        self._fail("sessionBudgetExceeded")

    def _fail(self, kind: str) -> None:
        self._notify("turn/completed", turn={"error": {"message": kind, "codexErrorInfo": kind}})
        self._leave()

    def _announce_end(self, error: str | None) -> None:
        self._notify("turn/completed", turn={"error": error and {"message": error}})
