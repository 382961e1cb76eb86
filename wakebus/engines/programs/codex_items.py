"""Reads codex's items, permission requests, failed turns and rollout files."""

from collections.abc import Iterator
from datetime import datetime

from wakebus.engines.events import Cause, Denied, Ended, Event, Json, ToolCall, ToolResult, Usage
from wakebus.engines.streams import text_of
from wakebus.engines.wiring import SERVER

CAUSES = {
    "contextWindowExceeded": Cause.CONVERSATION_TOO_LONG,
    "sessionBudgetExceeded": Cause.CAP,
    "badRequest": Cause.BAD_REQUEST,
    "other": Cause.BAD_REQUEST,  # what it calls an HTTP 400
}
# How a tool's output begins when the approval policy refused the call. Such a call gets no item.
REFUSALS = {"patch rejected": "apply_patch", "approval policy is": "exec_command"}


def read_rollout_entry(entry: Json, thread: str) -> Iterator[Event]:
    match entry["type"], entry.get("payload", {}):
        case "token_usage_record", {"usage": used} as record if record["thread_id"] == thread:
            read, written = used["cached_input_tokens"], used.get("cache_write_input_tokens", 0)
            fresh = max(0, used["input_tokens"] - read - written)
            yield Usage(record["model"], fresh, read, written, used["output_tokens"])
        case "response_item", {"call_id": call_id, "output": str(output)}:
            for start, tool in REFUSALS.items():
                if output.startswith(start):
                    yield Denied(call_id, tool)


def tool_call(item: Json) -> ToolCall | None:
    match item["type"]:
        case "commandExecution":
            return ToolCall(item["id"], "exec_command", {"command": item["command"]})
        case "fileChange":
            return ToolCall(item["id"], "apply_patch", {"changes": item["changes"]})
        case "mcpToolCall":
            tool = f"{item['server']}/{item['tool']}".removeprefix(f"{SERVER}/")
            return ToolCall(item["id"], tool, item["arguments"] or {})
        case "collabAgentToolCall":
            return ToolCall(item["id"], item["tool"], {"prompt": item.get("prompt")})
        case "webSearch":
            return ToolCall(item["id"], "web_search", {"query": item.get("query")})
    return None


def tool_result(item: Json, tool: str) -> Iterator[Event]:
    status = item.get("status", "completed")
    output = (
        item.get("aggregatedOutput")
        or text_of((item.get("result") or {}).get("content"))
        or (item.get("error") or {}).get("message")
    )
    failed = status != "completed"
    yield ToolResult(item["id"], output or (status if failed else ""), failed)
    never_ran = item["type"] == "commandExecution" and item["exitCode"] is None
    if status == "declined" or (failed and (never_ran or item["type"] == "fileChange")):
        yield Denied(item["id"], tool)


def permission(method: str, asked: Json, call: ToolCall | None) -> tuple[str, Json] | None:
    """The tool and the input to ask a person about."""
    match method, asked:
        case "item/commandExecution/requestApproval", _:
            names = ("command", "cwd", "additionalPermissions", "networkApprovalContext")
            given = {name: asked[name] for name in names if asked.get(name)}
            return "exec_command", given | ({} if "command" in given or not call else call.input)
        case "item/fileChange/requestApproval", _ if call:
            root = {"grantRoot": asked["grantRoot"]} if asked.get("grantRoot") else {}
            return call.tool, call.input | root
        case "item/permissions/requestApproval", {"permissions": wanted}:
            return "request_permissions", {"permissions": wanted}
        case "mcpServer/elicitation/request", {"_meta": {"codex_approval_kind": "mcp_tool_call"}}:
            return asked["serverName"], {
                "question": asked["message"],  # names the tool
                "arguments": asked["_meta"].get("tool_params"),
            }
    return None


def decision(method: str, asked: Json, allowed: bool) -> Json:
    word = "accept" if allowed else "decline"
    if method == "item/permissions/requestApproval":
        return {"permissions": asked["permissions"] if allowed else {}, "scope": "turn"}
    return {"action" if method == "mcpServer/elicitation/request" else "decision": word}


def failure(error: Json, limit_resets: datetime | None) -> Ended:
    kind = str(error.get("codexErrorInfo"))
    if kind == "usageLimitExceeded":
        return Ended(Cause.USAGE_LIMIT, error["message"], limit_resets)
    return Ended(CAUSES.get(kind, Cause.FAILED), error["message"])
