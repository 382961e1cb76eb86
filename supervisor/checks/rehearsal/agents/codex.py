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
        greeting = self._next(lambda it: it.get("method") == "initialize")
        same(greeting["params"]["capabilities"]["experimentalApi"], True)
        self._next(lambda it: it.get("method") == "initialized")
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

    def model(self) -> str:
        return str(self.settings["model"])

    def _notify(self, method: str, **params: object) -> None:
        self.emit(method=method, params={"threadId": self.conversation, **params})

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        server = tomllib.loads(self.puppet.arguments[-1])["mcp_servers"]["wakebus"]
        same((server["default_tools_approval_mode"], server["required"]), ("approve", True))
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
        self._record("token_usage_record", record)

    def _record(self, kind: str, payload: Json) -> None:
        entry = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}
        with self._rollout.open("a") as file:
            print(json.dumps(entry), file=file)

    def refuse_edit_by_policy(self) -> None:
        self._record("response_item", {"call_id": new_id(), "output": "patch rejected: read-only"})

    def use_subagent_tokens(self, output: int) -> None:
        subagent = copy.copy(self)
        subagent.conversation, subagent._rollout = new_id(), self._rollout.with_suffix(".sub")
        subagent.use_tokens(0, 0, output)
        subagent._notify("turn/started")
        asked = self._next(lambda it: it.get("method") == "thread/read")
        thread = {"id": subagent.conversation, "path": str(subagent._rollout)}
        self.emit(id=asked["id"], result={"thread": thread})
        subagent._announce_end(None)

    def _ask(self, method: str, **details: object) -> Json:
        asked = {"threadId": self.conversation, "turnId": "turn", **details}
        self.emit(id=1, method=method, params=asked)
        answer = self._next(lambda it: "result" in it or it.get("method") == "turn/steer")
        if "result" not in answer:
            self.refusal = answer["params"]["input"][0]["text"]
            answer = self._next(lambda it: "result" in it)
        return dict(answer["result"])

    def may_run(self, command: str, folder: str = "/here") -> bool:
        answer = self._ask("item/commandExecution/requestApproval", command=command, cwd=folder)
        return bool(answer["decision"] == "accept")

    def may_use_network(self) -> bool:
        answer = self._ask("item/permissions/requestApproval", permissions={"network": True})
        same(answer["scope"], "turn")
        return bool(answer["permissions"])

    def may_edit(self, path: str) -> bool:
        item = {"type": "fileChange", "id": new_id(), "changes": [{"path": path}]}
        self._notify("item/started", item=item)
        answer = self._ask("item/fileChange/requestApproval", itemId=item["id"])
        return bool(answer["decision"] == "accept")

    def stream(self, piece: str) -> None:
        self._notify("item/agentMessage/delta", delta=piece)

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

    def reject(self) -> None:
        self._fail("other")

    def retry(self) -> None:
        self._notify("error", willRetry=True, error={"message": "Overloaded"})

    def may_use_other_server(self) -> bool:
        meta = {"codex_approval_kind": "mcp_tool_call", "tool_params": {"page": 7}}
        asked = {"_meta": meta, "serverName": "wiki", "message": "Delete?"}
        return bool(self._ask("mcpServer/elicitation/request", **asked)["action"] == "accept")

    def reach_own_cap(self) -> None:
        self._fail("sessionBudgetExceeded")

    def _fail(self, kind: str) -> None:
        self._notify("turn/completed", turn={"error": {"message": kind, "codexErrorInfo": kind}})
        self._leave()

    def _announce_end(self, error: str | None) -> None:
        self._notify("turn/completed", turn={"error": error and {"message": error}})
