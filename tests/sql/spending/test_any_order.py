"""Budgets, delegation, cancels, crashes and approvals in a seeded random order."""

import random
from decimal import Decimal

import pytest

SEATS = ("a", "b", "c")
STEPS = 120


class Play:
    """Each public method is one thing that the operator or a seat's agent might do."""

    def __init__(self, team, stage, seed):
        self._team, self._stage, self._random = team, stage, random.Random(seed)
        self._read = {seat: set() for seat in SEATS}
        stage.up(" ".join(SEATS), budget="40usd/1h", wake_limit="9999/1m")

    def _ids(self, query):
        return [row[0] for row in self._team.sql(query)]

    def _open(self):
        return self._ids("SELECT id FROM wakebus.agent_org_handoff WHERE is_open ORDER BY id")

    def _owed(self, seat):
        return sorted(self._read[seat].intersection(self._open()))

    def _budget(self):
        return self._random.choice([None, "2usd", "5usd"])

    def send_task(self, seat):
        self._stage.operator.handoff(seat, "task", budget=self._budget())

    def cancel(self, _):
        if requests := self._open():
            self._stage.operator.cancel(self._random.choice(requests))

    def decide(self, _):
        approvals = self._stage.operator.approvals
        for pending in approvals.pending()[:1]:
            self._random.choice([approvals.approve, approvals.deny])(pending.id)

    def add_budget(self, _):
        for used_up in [it for it in self._stage.operator.spending.budgets() if it.exhausted][:1]:
            self._stage.operator.spending.add("9usd", request=used_up.request)

    def read(self, seat):
        mail = self._stage.live[seat].inbox()
        self._read[seat] |= {it.id for it in mail if it.kind == "request"}

    def delegate(self, seat):
        if later := SEATS[SEATS.index(seat) + 1 :]:
            self._stage.live[seat].handoff(
                self._random.choice(later), "part", budget=self._budget()
            )

    def answer(self, seat):
        if owed := self._owed(seat):
            self._stage.live[seat].reply(self._random.choice(owed), "done")

    def ask_permission(self, seat):
        self._stage.live[seat].session.ask_permission("Bash", {"n": self._random.randrange(9)})

    def call_model(self, seat):
        ruling = self._stage.spend(seat, 1)
        if ruling.halt and not ruling.prompt:
            self.end_turn(seat)

    def end_turn(self, seat):
        if self._stage.live[seat].session.end_turn() is None:
            self._stage.exit(seat)

    def crash(self, seat):
        self._stage.exit(seat, self._random.choice([1, 75, None]))

    def step(self):
        seat = self._random.choice(SEATS)
        moves = [self.send_task, self.cancel, self.decide, self.add_budget]
        if seat in self._stage.live:
            moves += [self.read, self.call_model] * 4 + [self.delegate, self.end_turn] * 2
            moves += [self.answer, self.ask_permission, self.crash]
        self._random.choice(moves)(seat)
        self._team.sql("UPDATE wakebus.seat SET retry_at = NULL")
        self._stage.listen()

    def let_agents_finish(self):
        for _ in range(60):
            if not self._stage.live:
                return
            seat = min(self._stage.live)
            self.read(seat)
            ruling = self._stage.live[seat].session.check_turn()
            if not ruling.halt:
                for request in self._owed(seat):
                    self._stage.live[seat].reply(request, "done")
            if not ruling.prompt:
                self.end_turn(seat)
            self._team.sql("UPDATE wakebus.seat SET retry_at = NULL")
            self._stage.listen()
        pytest.fail("The agents are woken for ever.")

    def what_needs_a_person(self):
        operator = self._stage.operator
        exhausted = [it for it in operator.spending.budgets() if it.exhausted]
        return exhausted + operator.approvals.pending()


@pytest.mark.parametrize("seed", range(3))
def test_every_request_ends_or_waits_visibly_and_the_costs_add_up(team, stage, seed):
    play = Play(team, stage, seed)
    for _ in range(STEPS):
        play.step()

    play.let_agents_finish()
    for _ in range(100):
        if not play.what_needs_a_person():
            break
        play.add_budget(None), play.decide(None), stage.listen()
        play.let_agents_finish()
    left = "SELECT id, kind FROM wakebus.agent_org_handoff WHERE is_open OR set_aside"
    assert team.sql(left) == []

    [(in_ledger,)] = team.sql("SELECT sum(usd) FROM wakebus.model_call WHERE requests <> '{}'")
    [(in_tasks,)] = team.sql("SELECT sum(usd) FROM wakebus.account WHERE is_task")
    assert abs(in_tasks - in_ledger) < Decimal("1e-6")
