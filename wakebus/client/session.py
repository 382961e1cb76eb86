"""`Bus.session`: what a running session says about itself, and what it is told."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from wakebus.base.redaction import hide, secret_forms
from wakebus.base.text import unmistakable
from wakebus.client.approvals import describe_input
from wakebus.client.caller import Caller
from wakebus.client.spending import ModelCall
lazy from wakebus.config.spending import CAUTIOUS_PRICE

# Rung when a turn may have to end. On any ring, call `check_turn`.
TURNS_CHANNEL = "wakebus_turns"

_SUMMARY_LENGTH = 600


class Ruling(NamedTuple):
    halt: str | None  # why the turn must be interrupted now
    prompt: str | None  # with a halt: it has other work in hand, and goes on with this prompt
    is_budgeted: bool  # some budget applies to it


class Permission(NamedTuple):
    allowed: bool
    text: str  # what to tell the model


class Session:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    @property
    def id(self) -> int | None:
        """The lease's term, or None outside a session."""
        return self._caller.session

    def report(
        self,
        *,
        conversation: str | None = None,
        nudgeable: bool | None = None,
        busy: bool | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        failure: str | None = None,
        retry_at: datetime | None = None,
        notice: str | None = None,
        last_words: str | None = None,
    ) -> None:
        """`failure` has its requests tried again, with backoff or at `retry_at`.

        `notice` goes to their senders, and `last_words` to the sender of one that fails. Tokens
        count as one call of a model with no known price.
        """
        if input_tokens or output_tokens:
            counts = input_tokens or 0, 0, 0, output_tokens or 0
            usd = CAUTIOUS_PRICE.usd(*counts)
            self.record_calls([ModelCall(os.urandom(8).hex(), "", *counts, usd, False)])
        texts = map(_without_secrets, (failure, notice, last_words))
        self._caller.call("report_session", conversation, nudgeable, busy, *texts, retry_at)

    def record_calls(self, calls: Sequence[ModelCall]) -> Ruling:
        """Also works for a minute after the session was stopped."""
        rows = json.dumps([call._asdict() for call in calls], default=str)
        return Ruling(*self._caller.call("record_calls", rows)[0])

    def check_turn(self) -> Ruling:
        """A halt for a cancelled request is given only once."""
        return Ruling(*self._caller.call("check_turn")[0])

    def end_turn(self) -> str | None:
        """The wake text, if unread mail calls for one more turn. It marks nothing read."""
        text: str | None = self._caller.value("end_turn")
        return text

    def fail_turn(self, reason: str) -> None:
        """Fails the requests in hand for good, for a limit that another try would hit again."""
        self._caller.call("fail_turn", _without_secrets(reason))

    def start_afresh(self) -> str | None:
        """Forgets the conversation. Returns the prompt that gives a new one the open requests."""
        text: str | None = self._caller.value("start_afresh")
        return text

    def ask_permission(self, tool: str, input: Mapping[str, Any]) -> Permission:
        """Allowed if a person has granted exactly this call. Otherwise the operator is asked."""
        summary = hide("\n".join(describe_input(input)), secret_forms())
        if (more := len(summary) - _SUMMARY_LENGTH) > 0:
            summary = f"{summary[:_SUMMARY_LENGTH]}\n[CUT: {more:,} more characters]"
        exact = json.dumps(input, sort_keys=True)
        return Permission(
            *self._caller.call("ask_permission", unmistakable(tool), exact, summary)[0]
        )

    def disconnect(self) -> None:
        self._caller.call("disconnect_seat")


def _without_secrets(text: str | None) -> str | None:
    """Also drops what Postgres cannot store, since an engine may print anything."""
    return text and hide(text, secret_forms()).replace("\0", "").encode(errors="replace").decode()
