"""A script for the model that does what the primer asks, so tests say only what is different."""

import re
from threading import Event
from typing import NamedTuple

from tests.engines.dialects import Call
from tests.harness.team import PATIENCE

WAKE = re.compile(r"wakebus: \S+ has mail")
MAIL = re.compile(r"^#(\d+) (\w+) from (\S+) .*\n  \| (.*)", re.MULTILINE)


class Read(NamedTuple):
    id: int
    kind: str
    sender: str
    body: str


def answer(mail):
    return Call("reply", {"id": mail.id, "body": f"did {mail.body}"})


class Colleague:
    """Reads its inbox when woken, and takes the steps that `work` gives for each mail."""

    def __init__(self):
        self.work = lambda mail: [answer(mail)] if mail.kind == "request" else []
        self.steps = []
        self.error = None
        self.wakes = 0

    def __call__(self, request):
        if self.error:
            return self.error
        news = "\n".join(text for _, text in request.news)
        for mail_id, *rest in MAIL.findall(news):
            self.steps += self.work(Read(int(mail_id), *rest))
        if WAKE.search(news):
            self.wakes += 1
        if WAKE.search(news) or "call inbox again" in news:
            return Call("inbox")
        while self.steps:
            step = self.steps.pop(0)
            if step := step() if callable(step) else step:
                return step
        return "That is all."


class Hold:
    """A step that keeps the turn going until the test lets it end."""

    def __init__(self):
        self.reached, self._released = Event(), Event()
        self.release = self._released.set

    def __call__(self):
        self.reached.set()
        self._released.wait(PATIENCE * 3)

    def wait(self):
        assert self.reached.wait(PATIENCE), "the turn never got this far"
