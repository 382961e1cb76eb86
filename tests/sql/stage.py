"""The bus's SQL, with the test in the places of the listener and the runners."""

import itertools
from contextlib import closing
from decimal import Decimal

import yaml
from psycopg.types.json import Jsonb

from wakebus import Bus
from wakebus.client.spending import ModelCall
from wakebus.config.reading import read_config
from wakebus.db.calls import call
from wakebus.db.connection import connect
from wakebus.listener.apply_config import declare

ENGINE = {"engine": "claude"}
COMMAND = {"command": ["any"]}


class Stage:
    def __init__(self, team, host="here"):
        self.team, self.host, self.operator = team, host, team.bus
        self.connection = connect(team.url)
        [(self.run,)] = self.call("start_listener", host, host, 1, Jsonb({}), [])
        self.live, self.wakes, self._keys = {}, {}, itertools.count()

    def close(self):
        for closable in (*self.live.values(), self.connection):
            closable.close()

    def call(self, function, *arguments):
        return call(self.connection, function, arguments)

    def up(self, seats, **settings):
        """`seats` maps names to settings. A string of names means engine seats."""
        if isinstance(seats, str):
            seats = {name: dict(ENGINE) for name in seats.split()}
        path = self.team.folder / f"{self.host}.yaml"
        path.write_text(yaml.safe_dump({"name": "test", "seats": seats, **settings}))
        declare(self, self.host, None, read_config(path), path.parent)
        self.seats = " ".join([*seats, "operator"])
        return self

    def listen(self):
        """Does what a listener would, and returns the seats that it booted."""
        booted = []
        for _ in range(3):  # later rounds act on what the timers sent
            for verb, seat, _, token, text, *_ in self.call(
                "wake_seats", self.host, self.run, self.seats
            ):
                assert verb in ("boot", "retry"), text
                if verb == "boot":
                    self.live[seat] = Bus.connect(self.team.url, token=token)
                    self.wakes[seat] = text
                    booted.append(seat)
            self.call("tick_seats", self.host, self.run, self.seats)
        return booted

    def ask(self, seat, body="please", **options):
        """The operator's request, read by the seat's session. Returns its id."""
        sent = self.operator.handoff(seat, body, **options)
        self.listen()
        assert sent.id in [mail.id for mail in self.live[seat].inbox()]
        return sent.id

    def spend(self, seat, usd=0, tokens=0, key=None, model="m"):
        key = key or f"{self.host}{next(self._keys)}"
        made = ModelCall(key, model, tokens, 0, 0, 0, Decimal(str(usd)))
        return self.live[seat].session.record_calls([made])

    def exit(self, seat, status=0):
        with closing(self.live.pop(seat)) as bus:
            self.call("end_session", bus.session.id, status)
        return self.listen()

    def finish(self, seat):
        """As a runner does at the end of a turn with no further one."""
        assert self.live[seat].session.end_turn() is None
        return self.exit(seat)

    def state(self, request):
        return self.operator.show(request)[0].state

    def seat(self, name):
        return next(mate for mate in self.operator.team() if mate.name == name)

    def alerts(self, kind="alert"):
        query = "SELECT body FROM wakebus.agent_org_handoff WHERE (recipient, kind) = (%s, %s)"
        return [body for (body,) in self.team.sql(query + " ORDER BY id", "operator", kind)]

    def age_spending(self, interval):
        for table, columns in {
            "model_call": ["at"],
            "budget_addition": ["at"],
            "budget": ["warned_at", "told_at", "exhausted_until"],
        }.items():
            changes = ", ".join(f"{it} = {it} - interval '{interval}'" for it in columns)
            self.team.sql(f"UPDATE wakebus.{table} SET {changes}")
