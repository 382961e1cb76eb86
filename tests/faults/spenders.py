"""The fault run's real engines. Their model loops, until a budget or a cancel stops it."""

import time
from itertools import count

from tests.engines import homes
from tests.engines.colleague import MAIL, WAKE
from tests.engines.dialects import INPUT_TOKENS, OUTPUT_TOKENS, Call
from tests.engines.model import Model

CALLS, WINDOW = 8, 3  # each seat's budget: this many calls in this many seconds
ENDLESS = "loop"


class Spender:
    def __init__(self, team, name):
        homes.require_engine("claude")
        self.name = name
        self.calls = []  # when the model was called, which is what a vendor would bill
        self._steps_left = {}
        self._forgotten = set()
        self._numbers = count()
        self.model = Model(self._next_step)
        self.settings = {
            "engine": "claude",
            "env": homes.environment("claude", team.folder / name, team.project, self.model.url),
            "budget": f"{CALLS * (INPUT_TOKENS + OUTPUT_TOKENS)}tokens/{WINDOW}s",
            "fresh_when_done": True,
        }

    def close(self):
        self.model.__exit__()

    def _next_step(self, request):
        self.calls.append(time.time())
        self.model.requests.clear(), self.model.billed.clear()  # or a long run would fill memory
        news = "\n".join(text for _, text in request.news)
        for number, kind, _, body in MAIL.findall(news):
            if kind == "request" and int(number) not in self._forgotten:
                self._steps_left.setdefault(int(number), 999 if ENDLESS in body else 3)
        if WAKE.search(news) or "your turn was interrupted" in news:
            return Call("inbox")
        if not self._steps_left:
            return "That is all."
        number = min(self._steps_left, key=self._steps_left.get)
        if self._steps_left[number] == 0:
            del self._steps_left[number]
            return Call("reply", {"id": number, "body": "done"})
        self._steps_left[number] -= 1
        return Call("Read", {"file_path": f"missing-{next(self._numbers)}"}, on_bus=False)

    def forget(self, request):
        self._forgotten.add(request)  # It may yet see mail that it read before the cancel.
        self._steps_left.pop(request, None)
