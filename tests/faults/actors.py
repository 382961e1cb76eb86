"""The fault run's agents and workers. Each writes down what the bus told it had succeeded."""

import json
import os
import random
import sys
import time

from wakebus import Bus, Refused, Unreachable


def record(journal, **entry):
    """One write to a file opened for appending, so that a kill cannot leave half a line."""
    with open(journal, "ab", buffering=0) as file:  # noqa: PTH123
        file.write(json.dumps(entry).encode() + b"\n")


class Agent:
    """Answers requests. One that names a helper is delegated first, as a lead would."""

    def __init__(self, bus, journal):
        self.bus, self.journal = bus, journal

    def act(self, step, describe):
        began = time.monotonic()
        result = step()
        who = {"seat": self.bus.seat, "session": self.bus.session.id}
        record(self.journal, **who, began=began, ended=time.monotonic(), **describe(result))
        return result

    def send(self, step, body):
        self.act(step, lambda sent: {"sent": sent.id, "body": body})

    def handle(self, mail):
        bus = self.bus
        if mail.kind in ("answer", "failure"):
            parent = int(bus.show(mail.reply_to)[0].body.split()[-1])
            self.send(lambda: bus.reply(parent, "delegated"), "delegated")
        elif mail.kind == "reminder" and "only reminder" in mail.body:
            self.handle(bus.show(mail.reply_to)[0])
        elif mail.state == "open" and mail.body.startswith("ask "):
            body = f"help with {mail.id}"
            self.send(lambda: bus.handoff(mail.body.split()[1], body, key=body), body)
        elif mail.state == "open":
            self.send(lambda: bus.reply(mail.id, "done"), "done")

    def run(self):
        patience = random.Random(self.bus.session.id).choice([0, 2, 10])
        while patience >= 0:
            page = self.act(lambda: self.bus.inbox(50), lambda page: {"read": [m.id for m in page]})
            for mail in page:
                self.handle(mail)
            if not page:
                patience -= 1
                time.sleep(0.05)


def agent(journal):
    try:
        with Bus.connect() as bus:
            Agent(bus, journal).run()
    except Unreachable:
        sys.exit(75)
    except Refused as error:
        record(journal, refused=str(error))
        sys.exit(1)


def worker(journal):
    """Works in short shifts, since a shift's count is how a worker learns what it completed."""
    while True:
        handled = []

        def handle(job, handled=handled):
            time.sleep(0.02)
            handled.append(job.id)
            record(journal, handled=job.id)

        try:
            with Bus.connect() as bus:
                completed = bus.work("jobs", handle, 3, limit=6, lease=1, attempts=99, backoff=0.01)
        except Unreachable:
            time.sleep(0.2)
        else:
            if completed == len(handled):
                record(journal, completed=handled, worker=os.getpid())


if __name__ == "__main__":
    {"agent": agent, "worker": worker}[sys.argv[1]](sys.argv[2])
