"""Scripted agents that would run away or get stuck: scripts.py BEHAVIOUR OTHER."""

import sys

from wakebus import Bus

behaviour, other = sys.argv[1:]
with Bus.connect() as bus:
    for mail in bus.inbox():
        if behaviour == "answers everything":
            bus.reply(mail.id, "Thank you!")
            if mail.sender == "operator":
                bus.handoff(other, "Hello")
        elif behaviour == "passes it on" and mail.state == "open":
            bus.reply(mail.id, "Done")
            bus.handoff(other, "Your turn")
        elif behaviour == "rewrites" and mail.kind == "board":
            bus.board.set(other, f"after {mail.id}")
