"""The three streaming APIs that the engines speak, reduced to what a script needs."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

INPUT_TOKENS = 100  # of which these were cached:
CACHED_TOKENS = 30
CACHE_WRITE_TOKENS = 20  # only Anthropic's API has these
OUTPUT_TOKENS = 7  # of which these were reasoning:
REASONING_TOKENS = 2


@dataclass
class Call:
    """A tool of the bus, or with `on_bus=False` one of the engine's own."""

    tool: str
    arguments: dict = field(default_factory=dict)
    on_bus: bool = True
    namespace: str | None = None  # codex groups some of its own tools


def text_of(content):
    if isinstance(content, list):
        return "\n".join(text_of(part.get("text") or part.get("content")) for part in content)
    return content or ""


def typed_frames(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class Messages:
    """Anthropic's, for claude."""

    @staticmethod
    def history(body):
        for message in body["messages"]:
            content = message["content"]
            for part in [{"text": content}] if isinstance(content, str) else content:
                role = "tool" if part.get("type") == "tool_result" else message["role"]
                yield role, text_of([part])

    @staticmethod
    def stream(step, body):
        if isinstance(step, Call):
            name = f"mcp__wakebus__{step.tool}" if step.on_bus else step.tool
            block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
        message = {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [],
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS - CACHE_WRITE_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "cache_creation_input_tokens": CACHE_WRITE_TOKENS,
                "output_tokens": 0,
            },
        }
        return typed_frames(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "delta": {"stop_reason": "tool_use" if isinstance(step, Call) else "end_turn"},
                "usage": {"output_tokens": OUTPUT_TOKENS},
            },
            {"type": "message_stop"},
        )


class Responses:
    """OpenAI's, for codex."""

    @staticmethod
    def history(body):
        for item in body["input"]:
            if item["type"] == "function_call_output":
                yield "tool", text_of(item["output"])
            else:
                yield item.get("role", "assistant"), text_of(item.get("content"))

    @staticmethod
    def stream(step, body):
        if isinstance(step, Call):
            item = {
                "type": "function_call",
                "call_id": f"call_{uuid4().hex}",
                "name": step.tool,
                "arguments": json.dumps(step.arguments),
                "namespace": "mcp__wakebus" if step.on_bus else step.namespace,
            }
        else:
            item = {
                "type": "message",
                "role": "assistant",
                "id": f"msg_{uuid4().hex}",
                "content": [{"type": "output_text", "text": step}],
            }
        response = {"id": f"resp_{uuid4().hex}"}
        usage = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        return typed_frames(
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        )


class ChatCompletions:
    """For opencode, and for reasonix, which reaches every MCP tool through one proxy tool."""

    @staticmethod
    def history(body):
        for message in body["messages"]:
            yield message["role"], text_of(message.get("content"))

    @staticmethod
    def stream(step, body):
        delta, finish = {"content": step}, "stop"
        if isinstance(step, Call):
            name, arguments = step.tool, step.arguments
            offered = {tool["function"]["name"] for tool in body["tools"]}
            if step.on_bus and "use_capability" in offered:
                capability = f"mcp-tool:wakebus/{name}"
                name = "use_capability"
                arguments = {"action": "call", "capability_id": capability, "arguments": arguments}
            elif step.on_bus:
                name = f"wakebus_{name}"
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": uuid4().hex, "type": "function", "function": function}
            delta, finish = {"tool_calls": [call]}, "tool_calls"
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        ]
        return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


BY_PATH = {"/v1/messages": Messages, "/v1/responses": Responses}
BY_PATH["/v1/chat/completions"] = ChatCompletions
