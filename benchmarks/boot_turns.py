"""The same turns through a bus and by hand. Each measure returns seconds."""

import time

from benchmarks.boot_users import PATIENCE, BareTurn, now
from tests.harness.team import eventually

CHAIN = ["lead", "builder", "reviewer"]
SEATS = [*CHAIN, *(f"seat{number}" for number in range(7))]
TURNS_OF_CHAIN = [*CHAIN, "builder", "lead"]
# Lets the last sample's processes finish, so that each starts on a quiet machine.
REST = 0.4


class OnBus:
    def __init__(self, team, user):
        self.team, self.user = team, user

    def up(self):
        self.team.up({name: self.user.seat() for name in SEATS}, wake_limit="1000/1m")
        self.team.bus.team()  # connects the sender
        return self

    def _prepare(self, fresh_seats, **holding):
        for seat in fresh_seats:
            self.team.bus.control.reset(seat)
        self.user.expect(**holding)

    def send(self, seat, *route):
        return self.team.bus.handoff(seat, " ".join([seat, *route])).id

    def finish(self, *requests):
        self.user.release()
        for request in requests:
            eventually(lambda: self.team.replies(request, "answer"), PATIENCE)  # noqa: B023
        eventually(
            lambda: not self.team.sql("SELECT 1 FROM wakebus.session WHERE running"), PATIENCE
        )
        assert self.user.offered_the_bus()
        time.sleep(REST)

    def wake(self, *, resume=False):
        self._prepare([] if resume else ["lead"])
        began = now()
        request = self.send("lead")
        taken = self.user.arrival(0) - began
        self.finish(request)
        return taken

    def chain(self):
        self._prepare(CHAIN)
        began = now()
        request = self.send(*CHAIN)
        taken = self.user.arrival(2, turns=len(TURNS_OF_CHAIN)) - began
        self.finish(request)
        return taken

    def ten(self):
        self._prepare(SEATS, hold_at=0)
        began = now()
        requests = [self.send(seat) for seat in SEATS]
        taken = self.user.arrival(0, turns=len(SEATS)) - began
        self.finish(*requests)
        return taken

    def hold(self, seats):
        """Brings these seats to their turn's last model call. Returns what `finish` takes."""
        self._prepare(seats, hold_at=2)
        requests = [self.send(seat) for seat in seats]
        self.user.arrival(2, turns=len(seats))
        return requests


class ByHand:
    def __init__(self, user):
        self.user = user
        self._conversation = None

    def _finish(self, *turns):
        self.user.release()
        self._conversation, *_ = [turn.finish() for turn in turns]
        time.sleep(REST)

    def wake(self, *, resume=False):
        self.user.expect()
        began = now()
        turn = BareTurn(self.user, self._conversation if resume else None)
        taken = self.user.arrival(0) - began
        self._finish(turn)
        return taken

    def chain(self):
        """Each turn is run to its exit. As on the bus, the last model call stops the clock."""
        self.user.expect()
        conversations = {}
        began = now()
        for seat in TURNS_OF_CHAIN:
            conversations[seat] = BareTurn(self.user, conversations.get(seat)).finish()
            ended = self.user.arrival(2)
        time.sleep(REST)
        return ended - began

    def ten(self):
        self.user.expect(hold_at=0)
        began = now()
        turns = [BareTurn(self.user) for _ in SEATS]
        taken = self.user.arrival(0, turns=len(SEATS)) - began
        self._finish(*turns)
        return taken
