"""What a session tells the bus. A bus that is down never interrupts the agent's work."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import wakebus
from wakebus.base.errors import WakebusError
from wakebus.base.redaction import hide, secret_forms
from wakebus.engines.interface import Turn

T = TypeVar("T")
log = logging.getLogger(__name__)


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
        failure = f"{program}: {hide(turn.failure, secret_forms()).strip()}"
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
