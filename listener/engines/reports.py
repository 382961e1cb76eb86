"""What a session tells the bus. A bus that is down never interrupts the agent's work."""

import logging
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import wakebus
from wakebus.errors import WakebusError

from .interface import Turn

T = TypeVar("T")
log = logging.getLogger(__name__)
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|LICENSE|DATABASE_URL")
SHORTEST_SECRET = 12


def secrets() -> list[str]:
    return [
        value
        for name, value in os.environ.items()
        if SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET
    ]


def redact(text: str, hidden: list[str]) -> str:
    """Agents print their environment, and an API's error may quote the key that it refused."""
    for secret in hidden:
        text = text.replace(secret, "[hidden]")
    return text


def _ask(call: "Callable[[wakebus.Bus], T]") -> T | None:
    try:
        with wakebus.Bus.connect() as bus:
            return call(bus)
    except WakebusError as error:
        log.warning("%s", error)
        return None


def report(**facts: Any) -> None:
    _ask(lambda bus: bus.session.report(**facts))


def report_turn(program: str, turn: Turn, notice: str | None = None) -> None:
    failure = None
    if turn.failure:
        failure = f"{program}: {redact(turn.failure, secrets()).strip()}"
    report(
        conversation=turn.conversation,
        input_tokens=turn.input_tokens,
        output_tokens=turn.output_tokens,
        failure=failure,
        notice=notice,
    )


def end_turn() -> str | None:
    return _ask(lambda bus: bus.session.end_turn())


def has_unread() -> bool:
    return bool(_ask(lambda bus: bus.has_unread()))
