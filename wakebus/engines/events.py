"""What happens in a turn, in the same terms for every engine."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Ready:
    """The engine can be given a prompt from now on."""


@dataclass(frozen=True)
class Started:
    conversation: str


@dataclass(frozen=True)
class Progress:
    """The model is still writing."""


@dataclass(frozen=True)
class Usage:
    """A model call has ended. A driver gives each call once."""

    model: str
    input_tokens: int  # not cached
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int  # reasoning included
    hour_cache_write_tokens: int = 0  # the part of the cache writes that has a higher price
    provider: str | None = None


@dataclass(frozen=True)
class Text:
    text: str
    by_subagent: bool = False


@dataclass(frozen=True)
class ToolCall:
    call_id: str
    tool: str
    input: Json


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    output: str
    failed: bool = False


@dataclass(frozen=True)
class PermissionRequest:
    """The engine waits for `answer(allowed, what to tell the model if not)`.

    `input` holds all that decides what runs, and nothing that differs when the call is repeated.
    """

    call_id: str
    tool: str
    input: Json
    answer: Callable[[bool, str], object]


@dataclass(frozen=True)
class Denied:
    """A tool call did not run, for lack of permission."""

    call_id: str
    tool: str


@dataclass(frozen=True)
class Retrying:
    """The engine will repeat a failed model call by itself."""

    error: str
    attempt: int
    at: datetime | None = None


class Cause(Enum):
    DONE = auto()
    FAILED = auto()
    BAD_REQUEST = auto()  # HTTP 400: the conversation or the account is at fault
    CONVERSATION_GONE = auto()
    CONVERSATION_TOO_LONG = auto()
    USAGE_LIMIT = auto()  # the vendor's
    CAP = auto()  # the engine's own, or max_turn
    HALTED = auto()  # by the bus: a budget, a cancel or a deadline
    CRASHED = auto()


@dataclass(frozen=True)
class Ended:
    cause: Cause = Cause.DONE
    detail: str = ""
    retry_at: datetime | None = None


Event = (
    Ready
    | Started
    | Progress
    | Usage
    | Text
    | ToolCall
    | ToolResult
    | PermissionRequest
    | Denied
    | Retrying
    | Ended
)
