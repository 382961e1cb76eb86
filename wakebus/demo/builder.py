"""A scripted agent that overspends, and then needs a permission. Its model calls are made up."""

import os
from decimal import Decimal

from wakebus.client.bus import Bus
from wakebus.client.spending import ModelCall

CALL_USD, WORK_USD = Decimal("0.40"), Decimal("1.60")


def take_turn(bus: Bus) -> None:
    mail = bus.inbox()[-1]
    request = mail.id if mail.state == "open" else mail.reply_to
    assert request
    while bus.spending.of_request(request).usd < WORK_USD:
        call = ModelCall(os.urandom(8).hex(), "scripted", 80_000, 0, 0, 10_000, CALL_USD)
        if bus.session.record_calls([call]).halt:
            return
    if bus.session.ask_permission("Bash", {"command": "make release"}).allowed:
        bus.reply(request, "Version 1.2 is released.")


if __name__ == "__main__":
    with Bus.connect() as connected:
        take_turn(connected)
