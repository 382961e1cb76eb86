"""Whatever seats and people do, the sweep finds nothing once the listener has done its work.

Like the real listener, this one looks only at seats whose doorbell rang or whose timer is due.
"""

import random
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.sql.test_late_work import HOUR, change, late
from wakebus import Bus
from wakebus.base.errors import Refused

SEATS = ["ann", "bob", "cy", "di"]
SOON = timedelta(milliseconds=200)


class Walk:
    def __init__(self, stage, seed):
        self.stage, self.random = stage, random.Random(seed)
        self.rung, self.timers, self.read = set(), {}, {seat: [] for seat in SEATS}
        seats = {seat: {"engine": "claude", "watch": ["plan"]} for seat in SEATS}
        seats["ann"]["budget"] = "3usd/1h"
        seats["bob"]["wake_limit"] = "5/1h"
        stage.up(seats, max_sessions=2, max_depth=3, remind_after="1s", wake_limit="999/1h")
        change(stage, "seat SET checkout = '/app' WHERE name IN ('cy', 'di')")
        stage.connection.add_notify_handler(lambda it: self.rung.add(it.payload.split()[-1]))
        stage.connection.execute("LISTEN agent_org_bus")

    def listen(self):
        stage = self.stage
        while True:
            stage.connection.execute("SELECT 1")
            due = {seat for seat, at in self.timers.items() if at < time.monotonic() + 0.02}
            if not (names := sorted(self.rung | due)):
                return
            self.rung.clear()
            for verb, seat, _, token, *_ in stage.call(
                "wake_seats", stage.host, stage.run, " ".join(names)
            ):
                names.append(seat)
                if verb == "boot":
                    stage.live[seat] = Bus.connect(stage.team.url, token=token)
                elif verb == "retry":
                    self.rung.add(seat)
            for seat, due_in in stage.call("tick_seats", stage.host, stage.run, " ".join(names)):
                self.timers[seat] = time.monotonic() + (1e9 if due_in is None else due_in)

    def step(self):
        stage, pick = self.stage, self.random.choice
        seat = pick(list(stage.live) or SEATS)
        request = pick(self.read[seat][-3:] or [1])
        bus, other = stage.live.get(seat), pick(SEATS)
        by_people = [
            lambda: stage.operator.handoff(other, "go"),
            lambda: stage.operator.handoff(other, "go", budget="1usd"),
            lambda: stage.operator.handoff(other, "go", deadline=SOON, produces="plan"),
            lambda: stage.operator.cancel(request),
            lambda: stage.call(pick(["pause_seats", *["resume_seats"] * 4]), None, other),
            lambda: stage.call("add_to_budget", None, "usd", "2", "ann"),
            lambda: stage.call("add_to_request_budget", None, "usd", "2", request),
            lambda: stage.call("release_held", None, None),
        ]
        by_agents = [
            *[lambda: self.read[seat].extend(m.id for m in bus.inbox() if m.kind == "request")] * 4,
            *[lambda: bus.reply(request, "done")] * 2,
            lambda: bus.reply(request, "later", wake_in=pick([SOON, HOUR])),
            lambda: bus.handoff(pick([other, "operator"]), "help"),
            lambda: bus.board.promise("plan"),
            lambda: bus.board.set("plan", "this"),
            lambda: bus.session.ask_permission("Bash", {"command": "make"}),
            lambda: bus.session.report(nudgeable=True),
            lambda: bus.session.end_turn(),
            lambda: self.spend(seat),
            lambda: self.hit_the_usage_limit(seat),
            *[lambda: self.end(seat, pick([0, 0, 0, 1]))] * 3,
        ]
        with suppress(Refused):
            pick(by_people + by_agents if bus else by_people)()

    def spend(self, seat):
        if self.stage.spend(seat, usd=1).halt:
            self.stage.live[seat].session.end_turn()
            self.end(seat, 0)

    def hit_the_usage_limit(self, seat):
        self.stage.live[seat].session.report(failure="no", retry_at=datetime.now(UTC) + SOON)
        self.end(seat, 75)

    def end(self, seat, status):
        with self.stage.live.pop(seat) as bus:
            self.stage.call("end_session", bus.session.id, status)

    def lasting_findings(self):
        """A timer may come due between the listener's work and the look."""
        found = None
        for _ in range(3):
            self.listen()
            seen = set(late(self.stage, after=timedelta(milliseconds=1)))
            if not (found := seen if found is None else found & seen):
                break
        return found


@pytest.mark.parametrize("seed", range(3))
def test_the_sweep_is_quiet_while_the_bus_works(stage, seed):
    walk = Walk(stage, seed)
    for _ in range(100):
        walk.step()
        assert walk.lasting_findings() == set()
    assert sum(map(len, walk.read.values())) > 0
