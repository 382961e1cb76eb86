"""Drives a codex app server, for a booted turn or beside a person's terminal."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

from wakebus.engines.events import (
    Cause,
    Ended,
    Event,
    Json,
    PermissionRequest,
    Progress,
    Ready,
    Retrying,
    Started,
    Text,
    ToolCall,
)
from wakebus.engines.interface import Driver
from wakebus.engines.programs import codex_items
from wakebus.engines.streams import GrowingFile
from wakebus.engines.wiring import SERVER

METHOD_NOT_FOUND = -32601


class AppServer(Driver):
    """What both kinds of session need: requests, and the usage of every thread.

    Usage is read from each thread's rollout file. The server's own notification waits for the
    call's tools, leaves out compaction, and is repeated when a thread is resumed.
    """

    def __init__(self, send: Callable[[str], object]) -> None:
        self._send_line = send
        self._ids = count()
        self._thread: str | None = None
        self._began = datetime.now(UTC)
        self._rollouts: dict[str, GrowingFile | None] = {}
        self._limit_resets: datetime | None = None
        client = {"name": SERVER, "version": "1"}
        self._request("initialize", clientInfo=client, capabilities={"experimentalApi": True})

    def wake(self, text: str) -> None:
        # Unlike the queue, this also works after a person has pressed Esc.
        self._request("turn/start", threadId=self._thread, input=[{"type": "text", "text": text}])

    def is_fragment(self, message: Json) -> bool:
        return str(message.get("method")).lower().endswith("delta")

    def translate(self, message: Json) -> Iterator[Event]:
        name = message.get("method") or str(message.get("id")).split()[0]
        details = message.get("params") or message.get("result") or {}
        match name, details:
            case _, {"thread": {"id": thread, "path": path}} if not self._rollouts.get(thread):
                is_resumed = name == "thread/resume" and thread not in self._rollouts
                self._rollouts[thread] = path and GrowingFile(Path(path), from_start=not is_resumed)
            case _, {"threadId": str(thread)} if self._thread and thread not in self._rollouts:
                self._rollouts[thread] = None  # a subagent
                self._request("thread/read", threadId=thread)
            case "account/rateLimits/updated", {"rateLimits": limits}:
                windows = filter(None, (limits.get("primary"), limits.get("secondary")))
                resets = [w.get("resetsAt") or 0 for w in windows if w["usedPercent"] >= 100]
                latest = max(resets, default=0)
                self._limit_resets = datetime.fromtimestamp(latest, UTC) if latest else None
        if name == "turn/completed":
            yield from self.poll()
        yield from self._translate(name, details, message)

    def _translate(self, name: str, details: Json, message: Json) -> Iterator[Event]:
        raise NotImplementedError

    def poll(self) -> Iterator[Event]:
        for thread, rollout in self._rollouts.items():
            for entry in rollout.read() if rollout else ():
                if datetime.fromisoformat(entry["timestamp"]) >= self._began:
                    yield from codex_items.read_rollout_entry(entry, thread)

    def _request(self, method: str, **params: object) -> None:
        # The id names the method, so that `translate` can tell what a response is to.
        self._send(id=f"{method} {next(self._ids)}", method=method, params=params)

    def _send(self, **message: object) -> None:
        self._send_line(json.dumps(message))


class BootedThread(AppServer):
    def __init__(self, send: Callable[[str], object], resumed: str | None, settings: Json) -> None:
        super().__init__(send)
        self._resumed, self._settings = resumed, settings
        self._calls: dict[str, ToolCall] = {}
        self._retries = 0
        self._send(method="initialized")
        self._request("config/read", cwd=settings.get("cwd") or str(Path.cwd()))

    def _open_thread(self, config: Json) -> None:
        """A resumed thread would keep its last model and policy, so today's are named."""
        config |= self._settings.get("config", {})
        configured = {
            "model": config.get("model"),
            "modelProvider": config.get("model_provider"),
            "approvalPolicy": config.get("approval_policy") or "on-request",
        }
        settings = configured | {name: value for name, value in self._settings.items() if value}
        if self._resumed:
            resume = {"threadId": self._resumed, "excludeTurns": True}
            self._request("thread/resume", **resume, **settings)
        else:
            self._request("thread/start", **settings)

    def _translate(self, name: str, details: Json, message: Json) -> Iterator[Event]:
        is_main = details.get("threadId") == self._thread
        match name, details:
            case _ if "error" in message:
                if name not in ("thread/read", "turn/steer"):
                    yield Ended(Cause.FAILED, message["error"]["message"])
            case _ if "method" in message and "id" in message:
                yield from self._on_request(name, details, message["id"])
            case "config/read", {"config": config}:
                self._open_thread(config)
            case "thread/start" | "thread/resume", {"thread": thread}:
                self._thread = thread["id"]
                yield Ready()
            case "turn/started", {"threadId": thread_id} if is_main:
                yield Started(thread_id)
            case "item/started", {"item": item}:
                self._retries = 0
                if call := codex_items.tool_call(item):
                    self._calls[call.call_id] = call
                yield call or Progress()
            case "item/completed", {"item": {"type": "agentMessage", "text": text}}:
                yield Text(text, by_subagent=not is_main)
            case "item/completed", {"item": item} if call := codex_items.tool_call(item):
                if not self._calls.pop(call.call_id, None):
                    yield call
                yield from codex_items.tool_result(item, call.tool)
            case "error", {"willRetry": True, "error": error}:
                self._retries += 1
                yield Retrying(error.get("additionalDetails") or error["message"], self._retries)
            case "turn/completed", {"turn": {"error": error}} if is_main:
                yield codex_items.failure(error, self._limit_resets) if error else Ended()

    def _on_request(self, method: str, asked: Json, request_id: int) -> Iterator[Event]:
        call_id = asked.get("itemId", "")
        if wanted := codex_items.permission(method, asked, self._calls.get(call_id)):
            answer = partial(self._answer, method, asked, request_id)
            yield PermissionRequest(call_id, *wanted, answer)
        else:
            error = {"code": METHOD_NOT_FOUND, "message": "Nobody is here to answer this."}
            self._send(id=request_id, error=error)

    def _answer(self, method: str, asked: Json, request_id: int, allowed: bool, text: str) -> None:
        if text and not allowed:  # A decision has no room for a reason.
            turn = {"threadId": asked["threadId"], "expectedTurnId": asked["turnId"]}
            self._request("turn/steer", **turn, input=[{"type": "text", "text": text}])
        self._send(id=request_id, result=codex_items.decision(method, asked, allowed))


class PersonsThread(AppServer):
    """A second client of the terminal's server, which follows the thread that the person uses."""

    def __init__(self, send: Callable[[str], object], messages: Iterator[str]) -> None:
        super().__init__(send)
        self._messages = messages
        self._subscribed: set[str] = set()
        self._is_busy = False
        self._response()
        self._send(method="initialized")

    def _response(self) -> Json:
        """Only before the terminal starts: this drops the notifications that come meanwhile."""
        messages: Iterator[Json] = map(json.loads, self._messages)
        return next(message for message in messages if "id" in message)

    def resume(self, thread: str, sandbox: str | None) -> bool:
        """Whether it still exists. Resumed by the terminal, it would keep its old sandbox."""
        self._request("thread/resume", threadId=thread, sandbox=sandbox, excludeTurns=True)
        if "error" in self._response():
            return False
        self._subscribed.add(thread)
        self._request("thread/read", threadId=thread)
        return True

    def _translate(self, name: str, details: Json, message: Json) -> Iterator[Event]:
        match name, details:
            case "thread/started" | "thread/read", {"thread": thread}:
                if not (thread["parentThreadId"] or thread["ephemeral"]):
                    self._thread, self._is_busy = thread["id"], False
                    yield Ready()
                    yield from self._on_status(thread["id"], thread["status"]["type"])
            case "thread/status/changed", {"threadId": thread_id, "status": {"type": status}}:
                if thread_id == self._thread:
                    yield from self._on_status(thread_id, status)
                elif status == "active":
                    self._request("thread/read", threadId=thread_id)
            case "thread/resume", {"thread": thread}:
                self._subscribed.add(thread["id"])
            case "turn/completed", {"threadId": self._thread, "turn": {"error": dict(error)}}:
                yield from self._end_turn(codex_items.failure(error, self._limit_resets))

    def _on_status(self, thread: str, status: str) -> Iterator[Event]:
        if thread not in self._subscribed:
            # Token use goes to subscribers only, and a new thread has none until it is saved.
            self._request("thread/resume", threadId=thread, excludeTurns=True)
        if status == "active":
            if not self._is_busy:
                self._is_busy = True
                yield Started(thread)
        elif status != "systemError":
            yield from self._end_turn(Ended())
        elif thread not in self._subscribed:  # A subscriber is told the error next.
            yield from self._end_turn(Ended(Cause.FAILED, "the turn failed; its terminal says why"))

    def _end_turn(self, ended: Ended) -> Iterator[Event]:
        if self._is_busy:
            self._is_busy = False
            yield from self.poll()
            yield ended
