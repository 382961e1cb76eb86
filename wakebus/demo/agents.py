"""Scripted agents. Like real ones, each reads its mail, acts and exits."""

import re

from wakebus.base.text import BODY_LIMIT
from wakebus.client.bus import Bus
from wakebus.client.records import Mail


def _echo(bus: Bus, mail: Mail) -> None:
    if mail.state == "open":
        bus.reply(mail.id, f"You said: {mail.body[: BODY_LIMIT // 8]}")


def _lead(bus: Bus, mail: Mail) -> None:
    """It remembers nothing between sessions, so it writes the request's id into what it asks."""
    if mail.state == "open":
        bus.handoff("worker", f"Repeat this, for request {mail.id}.")
    elif mail.kind == "answer" and (request := re.search(r"request (\d+)", mail.body)):
        bus.reply(int(request[1]), f"The worker has answered: {mail.body}")


def take_turn(agent: str) -> None:
    with Bus.connect() as bus:
        for mail in bus.inbox():
            {"echo": _echo, "lead": _lead}[agent](bus, mail)
