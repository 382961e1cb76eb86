"""Drives an opencode server, for a booted turn or beside a person's terminal."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from wakebus.engines.committing import only_commits
from wakebus.engines.events import (
    Cause,
    Denied,
    Ended,
    Event,
    Json,
    PermissionRequest,
    Retrying,
    Started,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from wakebus.engines.http_client import HttpClient, HttpDriver, HttpError
from wakebus.engines.wiring import SERVER

REFUSAL = re.compile("The user (rejected permission|has specified a rule)")


class Server(HttpDriver):
    """With a person there, it follows the conversation that the person last wrote in."""

    reports_usage_late = True

    def __init__(
        self,
        client: HttpClient,
        session: str,
        choices: Json,
        *,
        is_attended: bool,
        allows_all: bool = False,
        writable: Sequence[str] = (),
    ) -> None:
        super().__init__(client)
        self._session, self._choices = session, choices
        self._is_attended, self._allows_all = is_attended, allows_all
        self._writable = writable
        self._began_ms = datetime.now(UTC).timestamp() * 1000
        self._is_busy = False
        self._failure: Ended | None = None
        self._messages: dict[str, Json] = {}  # the model's, by id
        self._seen_parts: set[str] = set()
        self._calls: dict[str, Json] = {}  # the parts of the tool calls that are running
        self._unanswered: list[Json] = []
        self._allowed_calls: set[str] = set()
        self._unreported: dict[str, str] = {}  # messages that have called a tool, and which
        self._last_usage: dict[str, Usage] = {}  # by session

    def wake(self, text: str) -> None:
        prompt = {"parts": [{"type": "text", "text": text}]} | self._choices
        self._prompt(f"/session/{self._session}/prompt_async", prompt)

    def interrupt(self) -> bool:
        """An abort makes it report the call that began a subagent, but no other."""
        if has_subagent := "task" in self._unreported.values():
            self._client.call_soon(f"/session/{self._session}/abort", {})
        return has_subagent

    def finish(self) -> Iterator[Event]:
        """It never reports a call whose tool was cut off, so that counts as the call before it."""
        for message in self._unreported:
            if usage := self._last_usage.get(self._messages[message]["sessionID"]):
                yield usage

    def is_fragment(self, message: Json) -> bool:
        return message.get("type") == "message.part.delta"

    def translate(self, message: Json) -> Iterator[Event]:
        details = message.get("properties", {})
        if self._is_attended and self._is_persons_new_prompt(message):
            self._session = details["sessionID"]
        is_main = details.get("sessionID") == self._session
        match message["type"], details:
            case "message.updated", {"info": {"role": "assistant"} as info}:
                if info["time"]["created"] >= self._began_ms:  # A fork announces copies.
                    self._messages[info["id"]] = info
            case "message.updated", {"info": info} if is_main and self._is_attended:
                # A wake must not move a person who chose the plan agent to one that edits.
                self._choices = {"agent": info["agent"], "model": info["model"]}
            case "message.part.updated", {"part": part} if part["messageID"] in self._messages:
                yield from self._on_part(part, is_main)
            case "permission.asked", _ if not self._is_attended:
                self._unanswered.append(details)
            case "question.asked", {"id": question} if not self._is_attended:
                self._client.call_soon(f"/question/{question}/reject", {})
            case "session.status", {"status": {"type": "retry"} as retry}:
                at = datetime.fromtimestamp(retry["next"] / 1000, UTC)
                yield Retrying(retry["message"], retry["attempt"], at)
            case "session.status", {"status": {"type": "busy"}} if is_main and not self._is_busy:
                self._is_busy = True
                yield Started(self._session)
            case "session.error", {"error": error} if is_main:
                self._failure = _failure(error)
                if self._failure and not self._is_busy:  # No turn began, so none will end.
                    yield self._end()
            case "session.compacted", _ if is_main:
                self._failure = None  # It has recovered from a conversation that was too long.
            case "session.idle", _ if is_main and self._is_busy:  # It comes twice after an error.
                yield self._end()
        yield from self._ask_permissions()

    def _end(self) -> Ended:
        ended, self._failure, self._is_busy = self._failure or Ended(), None, False
        return ended

    def _on_part(self, part: Json, is_main: bool) -> Iterator[Event]:
        if part["id"] in self._seen_parts:
            return
        made_by = self._messages[part["messageID"]]
        match part:
            case {"type": "step-finish", "tokens": used}:
                self._seen_parts.add(part["id"])
                self._unreported.pop(part["messageID"], None)
                counts = used["input"], used["cache"]["read"], used["cache"]["write"]
                output = used["output"] + used["reasoning"]
                usage = Usage(made_by["modelID"], *counts, output, provider=made_by["providerID"])
                self._last_usage[made_by["sessionID"]] = usage
                yield usage
            case {"type": "text", "time": {"end": _}} if not made_by.get("summary"):
                self._seen_parts.add(part["id"])
                yield Text(part["text"], by_subagent=not is_main)
            case {"type": "tool", "callID": call_id, "state": state} if "time" in state:
                if call_id not in self._calls:
                    self._calls[call_id] = part
                    if self._unreported.get(part["messageID"]) != "task":
                        self._unreported[part["messageID"]] = part["tool"]
                    yield ToolCall(call_id, part["tool"].removeprefix(f"{SERVER}_"), state["input"])
                if state["status"] != "running":
                    self._seen_parts.add(part["id"])
                    del self._calls[call_id]
                    self._allowed_calls.discard(call_id)
                    error = state.get("error", "")
                    yield ToolResult(call_id, error or state.get("output", ""), bool(error))
                    if REFUSAL.match(error):
                        yield Denied(call_id, part["tool"])

    def _ask_permissions(self) -> Iterator[Event]:
        """A request may come just before the tool call that it is about."""
        for asked in self._unanswered[:]:
            call_id = asked.get("tool", {}).get("callID", "")
            if call_id and call_id not in self._calls:
                continue
            self._unanswered.remove(asked)
            answer = partial(self._answer, asked["id"], call_id)
            # One call may need several permissions, and a person approves the whole call.
            if (
                self._allows_all
                or call_id in self._allowed_calls
                or (asked["permission"] == "bash" and self._is_commit(call_id))
            ):
                answer(True, "")
            elif asked["permission"] == "doom_loop":  # It has noticed that it repeats itself.
                answer(False, "")
            elif part := self._calls.get(call_id):
                given = dict(part["state"]["input"])
                if part["tool"] == "bash":
                    given = {
                        name: given[name] for name in given.keys() - {"description", "timeout"}
                    }
                yield PermissionRequest(call_id, part["tool"], given, answer)
            else:
                given = {"patterns": asked["patterns"]} | asked["metadata"]
                yield PermissionRequest(call_id, asked["permission"], given, answer)

    def _is_commit(self, call_id: str) -> bool:
        """Its own patterns cannot allow `git commit` without also allowing `git commit > FILE`."""
        given = self._calls.get(call_id, {}).get("state", {}).get("input", {})
        folder = Path(given.get("workdir") or ".")
        return only_commits(given.get("command", ""), folder, self._writable)

    def _answer(self, request: str, call_id: str, allowed: bool, text: str) -> None:
        if allowed and call_id:
            self._allowed_calls.add(call_id)
        # Refused without a message, it ends its turn.
        refusal = {"reply": "reject"} | ({"message": text} if text else {})
        reply = {"reply": "once"} if allowed else refusal
        self._client.call_soon(f"/permission/{request}/reply", reply)

    def _is_persons_new_prompt(self, message: Json) -> bool:
        match message:
            case {"type": "message.updated", "properties": {"info": {"role": "user"} as prompt}}:
                if not self._is_busy and prompt["sessionID"] != self._session:
                    with suppress(HttpError):
                        return "parentID" not in self._client.call(
                            f"/session/{prompt['sessionID']}"
                        )
        return False


def _failure(error: Json) -> Ended | None:
    details = error.get("data", {})
    detail = str(details.get("message") or error["name"])
    match error["name"], details.get("statusCode"):
        case "MessageAbortedError", _:
            return None
        case "ContextOverflowError", _:
            return Ended(Cause.CONVERSATION_TOO_LONG, detail)
        case _, 400 | 413:
            return Ended(Cause.BAD_REQUEST, detail)
    return Ended(Cause.FAILED, detail)
