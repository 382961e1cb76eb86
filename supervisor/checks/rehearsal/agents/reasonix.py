"""Plays `reasonix serve`."""

import json
from collections.abc import Mapping
from pathlib import Path

from wakebus.supervisor.checks.rehearsal.agents.agent import new_id
from wakebus.supervisor.checks.rehearsal.agents.served import ServedAgent
from wakebus.supervisor.checks.rehearsal.trial import Seat, has, same


class Reasonix(ServedAgent):
    def __init__(self, seat: Seat, mode: str = "workspace-write") -> None:
        super().__init__(seat)
        password_file = self._listen()
        if not (submitted := self._next_call("/submit".__eq__)):  # Its conversation is gone.
            return
        self.prompt = submitted["input"]
        has(self.calls, ("/tool-approval-mode", {"mode": mode}))
        same(password_file.exists(), False)
        self.resumed = dict(self.calls).get("/resume", {}).get("sessionId")
        self.conversation = self.resumed or new_id()
        self.emit(kind="turn_started", sessionId=self.conversation)

    def _listen(self) -> Path:
        """Returns the file that holds its password."""
        same((self.option("addr"), self.option("auth")), ("127.0.0.1:0", "token"))
        password_file = Path(self.option("token-file") or "")
        port = self._serve(("Cookie", f"reasonix_token={password_file.read_text()}"))
        Path(self.option("port-file") or "").write_text(f"127.0.0.1:{port}")
        return password_file

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        return self._mcp_server_in((self.puppet.folder / ".mcp.json").read_text())

    def use_tokens(self, fresh: int, cached: int, output: int) -> None:
        used = {
            "promptTokens": fresh + cached,
            "cacheHitTokens": cached,
            "completionTokens": output,
        }
        self.emit(kind="usage", usage={**used, "costQuote": {"modelRef": "any/priced-model"}})

    def may_run(self, command: str, tool: str = "bash") -> bool:
        asked = {"id": new_id(), "tool": tool, "subject": command}
        self.emit(kind="approval_request", approval=asked)
        return bool(self._next_call("/approve".__eq__)["allow"])

    def say(self, text: str) -> None:
        self.emit(kind="message", text=text)

    def run_command(self, command: str, output: str, *, is_refused: bool = False) -> None:
        tool = {"id": new_id(), "name": "bash", "args": json.dumps({"command": command})}
        self.emit(kind="tool_dispatch", tool=tool | {"runState": "pending"})
        refusal = {"runState": "not_started", "output": "blocked: a rule", "err": "blocked"}
        self.emit(kind="tool_result", tool=tool | (refusal if is_refused else {"output": output}))

    def reach_usage_limit(self, resets: int) -> None:
        self.emit(kind="retrying", recovery={"reason": "429", "next_attempt_at": resets * 1000})
        self._leave()
        self.puppet.await_end()

    def retry(self) -> None:
        self._retries += 1
        self.emit(kind="retrying", retryAttempt=self._retries, recovery={"reason": "Overloaded"})

    def may_write(self, folder: Path) -> bool:
        asked = {"id": new_id(), "tool": "bash", "write_access": {"directories": [str(folder)]}}
        self.emit(kind="approval_request", approval=asked)
        return bool(self._next_call("/approve".__eq__)["allow"])

    def overflow(self) -> None:
        self._announce_end("context_length_exceeded")
        self._leave()

    def reach_own_cap(self) -> None:
        self._announce_end("paused after 9 tool-call rounds")
        self._leave()

    def _announce_end(self, error: str | None) -> None:
        self.emit(kind="turn_done", status="failed" if error else "completed", err=error)
