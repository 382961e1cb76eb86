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
        given = json.dumps({"command": command, "justification": new_id()})
        call = {"id": new_id(), "name": tool, "args": given}
        self.emit(kind="tool_dispatch", tool=call | {"runState": "pending"})
        # One call may need several permissions.
        is_allowed = all(self._is_granted(tool=tool, subject=command) for _ in range(2))
        self.emit(kind="tool_result", tool=call)
        return is_allowed

    def _is_granted(self, **asked: object) -> bool:
        self.emit(kind="approval_request", approval={"id": new_id(), **asked})
        answer = self._next_call("/approve".__eq__)
        self.refusal = dict(self.calls).get("/inbox/items", {}).get("input")
        return bool(answer["allow"])

    def ask_user(self) -> None:
        """Returns once the runner has answered."""
        self.emit(kind="ask_request", ask={"id": "one"})
        self._next_call("/answer".__eq__)

    def stream(self, piece: str) -> None:
        for kind in ("text", "reasoning", "tool_progress"):
            self.emit(kind=kind, text=piece)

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

    def may_write(self, *folders: Path, needs_more: bool = False) -> bool:
        access = {"directories": list(map(str, folders)), "ordinary_permission_needed": needs_more}
        return self._is_granted(tool="bash", write_access=access)

    def reject(self) -> None:
        self._announce_end("the provider answered with status 400")
        self._leave()

    def overflow(self) -> None:
        self._announce_end("context_length_exceeded")
        self._leave()

    def reach_own_cap(self) -> None:
        self._announce_end("paused after 9 tool-call rounds")
        self._leave()

    def _announce_end(self, error: str | None) -> None:
        self.emit(kind="turn_done", status="failed" if error else "completed", err=error)
