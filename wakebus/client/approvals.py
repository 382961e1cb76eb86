"""`Bus.approvals`: tool calls that wait for a person's permission."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from wakebus.base.text import checked_body, unmistakable
from wakebus.client.caller import Caller


class Approval(NamedTuple):
    id: int
    seat: str
    tool: str
    input: dict[str, Any]
    state: str  # pending, once, used, always, denied, revoked or withdrawn
    requests: list[int]  # those that the seat had in hand
    task: str | None  # the start of the first of them
    asked_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    reason: str | None


def describe_input(input: Mapping[str, Any]) -> list[str]:
    """All of a call's input, as lines in which no text can hide or pass for another field."""
    lines = []
    for name, value in input.items():
        parts = value.split("\n") if isinstance(value, str) else [json.dumps(value)]
        if len(parts) == 1:
            lines.append(f"{unmistakable(name)}: {unmistakable(parts[0])}")
        else:
            lines.append(f"{unmistakable(name)}, {len(parts)} lines:")
            lines += (f"  | {unmistakable(part)}" for part in parts)
    return lines


class Approvals:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def pending(self) -> list[Approval]:
        return self._list(["pending"], None)

    def grants(self) -> list[Approval]:
        """Standing grants, and single ones that have not been used yet."""
        return self._list(["once", "always"], None)

    def of_requests(self, requests: Sequence[int]) -> list[Approval]:
        return self._list(None, list(requests))

    def _list(self, states: list[str] | None, requests: list[int] | None) -> list[Approval]:
        rows = self._caller.call("list_approvals", states, requests)
        return [Approval(*row)._replace(input=json.loads(row[3])) for row in rows]

    def approve(self, approval: int, *, always: bool = False) -> None:
        """Allows exactly that call: once, or whenever its seat makes it."""
        self._caller.call("decide_approval", approval, "always" if always else "once", None)

    def deny(self, approval: int, reason: str = "") -> None:
        self._caller.call("decide_approval", approval, "denied", checked_body(reason, "The reason"))

    def revoke(self, approval: int) -> None:
        self._caller.call("revoke_approval", approval)
