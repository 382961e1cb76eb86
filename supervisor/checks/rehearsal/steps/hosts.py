"""Several hosts on one database, and pruning its history."""

import json
from decimal import Decimal

import psycopg

import wakebus
from wakebus.db.doorbell import Deaf, Doorbell
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED, POOLED, RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Background,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    raises,
    refused,
    same,
    spend,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.pooler import start_pooler
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit

_CLAIMS_ON_ANOTHER_HOST = {
    "another machine": "start_listener('far', 'a second home', 1, '{}', '{}')",
    "taken over": "heartbeat('far', 0, '{}')",
    "Connect to it there": "connect_seat(NULL, %(seat)s, 'rehearsal', 1, '', false)",
    "cw move": """declare_seats('third', 1, false,
        jsonb_build_array(jsonb_build_object('name', %(seat)s::text)), '{"human": false}')""",
}


@step(on=RELOADED, consumer={"watch": ["SEAT"]})
def a_seat_is_woken_only_on_its_own_host(bus: Bus, bob: Seat, consumer: Seat) -> None:
    far = Bus(bus.folder.with_name("far"), bus.url, {"database": bus.url, "host": "far"})
    far.seats = {bob: bus.seats[bob]}
    request, session = bob.at_work()
    session.bus.session.report(conversation=bob)
    refused(bus.operator.control.move, bob, "far")
    bus.operator.control.move(bob, "rehearsal")  # It is there already.
    same((session.read(), bob.conversation()), ([], bob))
    bus.operator.control.move(bob, "far", new_host=True)
    refused(session.bus.inbox)
    same(bob.conversation(), None)
    del bus.seats[bob]
    session.await_end()
    same(bob.final_wakes(), ["boot"])
    far.up()
    session = Seat.on(far, bob).booted()
    same([(it.id, it.again) for it in session.bus.inbox() if it.state], [(request, True)])

    refused(bus.operator.control.retire_host, "far")
    for refusal, call in _CLAIMS_ON_ANOTHER_HOST.items():
        with raises(wakebus.Refused, refusal), bus.undone():
            bus.operator.caller.connection.execute(f"SELECT wakebus.{call}", {"seat": bob})

    session.bus.board.promise(consumer)
    replaced = far.listener
    bus.sql("UPDATE wakebus.host SET run = run + 1000 WHERE name = 'far'")
    bus.sql("SELECT wakebus.ring('mail', 'far', %s)", bob)
    await_exit(replaced)
    becomes(lambda: [it.host for it in bus.operator.listeners()], ["rehearsal"])
    refused(bus.operator.control.retire_host, "far")
    for silent, is_lost in (
        ("'1 minute'", False),
        ("'2 minutes', down = true", False),
        ("'2 minutes', down = false, sleeps = true", False),
        ("'2 minutes', sleeps = false", True),
    ):
        bus.sql(
            f"UPDATE wakebus.host SET heartbeat_at = now() - interval {silent} WHERE name = 'far'"
        )
        bus.sql(
            "SELECT wakebus.heartbeat(name, run, '{}') FROM wakebus.host WHERE name = 'rehearsal'"
        )
        same(bus.operator.board.get(consumer).error is not None, is_lost)
        note = bus.operator.handoff(bob, "news", kind="report").note
        has(note, "away" if "sleeps = true" in silent else "No listener")
    take_over = "SELECT wakebus.start_listener('far', 'a second home', 1, '{}', %s)"
    with raises(psycopg.Error, "all of its seats"):
        bus.sql(take_over, [])
    with bus.undone():
        bus.sql(take_over, [bob])
    consumer.booted()
    session.bus.reply(request, "done")
    session.leave()
    same(bus.operator.control.retire_host("far"), [bob])
    refused(bob.send)


@step(on=CROWDED, ceo=HUMAN)
def pruning_keeps_what_is_open_unread_or_recent(bus: Bus, bob: Seat, ceo: Seat) -> None:
    finished, unread_answer, still_open = (ceo.send(budget="1usd") for _ in range(3))
    bus.settle()
    (person := bus.acting_as(ceo)).inbox()
    person.reply(finished, "done")
    bus.operator.inbox()
    person.reply(unread_answer, "done")
    session = bob.live()
    spend(session.bus, tokens=1)
    for command in ("make", "make all", "make test"):
        session.may_run(command)
    for always in (True, False):
        bus.operator.approvals.approve(bob.pending_approvals()[0].id, always=always)
    unread_news = bus.operator.announce("news").id
    for value in ("old", "current"):
        bus.operator.board.set(ceo, value)
    bus.settle()
    bus.sql("SELECT wakebus.prune('1 hour')")
    same((bus.state(finished), len(bus.operator.board.history(ceo))), ("answered", 2))
    budgets = [it.spent for it in bus.operator.spending.budgets() if not it.request]
    bus.sql("SELECT wakebus.prune('0')")
    same([it.spent for it in bus.operator.spending.budgets() if not it.request], budgets)
    same(
        [bus.state(it) for it in (finished, unread_answer, still_open)], [None, "answered", "open"]
    )
    same(bus.operator.show(unread_news)[0].body, "news")
    has([it.request for it in bus.operator.spending.budgets()], still_open)
    same([it.value for it in bus.operator.board.history(ceo)], ["current"])
    approvals = session.bus.approvals
    same((len(approvals.grants()), len(approvals.pending()), bob.wakes()), (2, 1, ["boot"]))
    bus.operator.approvals.deny(approvals.pending()[0].id)


@step(on=CROWDED, ceo=HUMAN)
def hosts_share_people_and_the_strictest_budget_decides(bus: Bus, ceo: Seat) -> None:
    def host_after_listing(host: str, *, notify: bool) -> str | None:
        seats = json.dumps([{"name": ceo, "human": True, "wakeable": notify}])
        bus.sql(
            "SELECT wakebus.declare_seats(%s, 1, false, %s, to_jsonb(s))"
            " FROM wakebus.seat s WHERE name = %s",
            *(host, seats, ceo),
        )
        return ceo.teammate().host

    def limits_after(budgets: list[dict[str, object]]) -> list[Decimal]:
        bus.sql("SELECT wakebus.declare_budgets('far', %s)", json.dumps(budgets))
        return [
            it.limit - it.added
            for it in bus.operator.spending.budgets()
            if it.window == 3600 and not it.seat
        ]

    with bus.undone():
        same(host_after_listing("far", notify=False), "rehearsal")
        same([host_after_listing(it, notify=True) for it in ("far", "third")], ["far", "far"])
        same(
            sorted(limits_after([{"seat": "", "unit": "usd", "amount": 1, "span": "1h"}])), [1, 10]
        )
        same(limits_after([]), [10])


@step(on=CROWDED)
def a_heartbeat_finds_mail_whose_doorbell_never_rang(bus: Bus, bob: Seat) -> None:
    beat = "SELECT wakebus.heartbeat(name, run, %s) FROM wakebus.host"
    with bus.operator.transaction():
        bob.send()
        has(bus.column(beat, []), bob)
    session = bob.booted().session
    bus.sql(beat, [session])
    has_beaten = "SELECT heartbeat_at > started_at FROM wakebus.session WHERE id = %s"
    same(bus.column(has_beaten, session), [True])


@step(on=POOLED)
def behind_a_pooler_mail_wakes_only_through_listen_database(bus: Bus, bob: Seat) -> None:
    pooler = start_pooler(bus.url, bus.home.sockets / "pooler")
    refusal = Background(lambda: Doorbell(pooler))  # as a worker or a blocking wait would listen
    bus.end_listener()
    bus.settings["database"] = pooler
    bus.write_file()
    has(bus.cw("listen", status=2), "listen_database")
    with raises(Deaf):
        refusal.result()
    bus.settings["listen_database"] = bus.url
    bus.up()
    lacks(bob.live().env["CW_DATABASE_URL"], "pooler")
