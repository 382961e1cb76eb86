"""Applying a changed wakebus.yaml: defaults, seats that come and go, and renaming."""

from datetime import timedelta

import psycopg

from wakebus.client.checkouts.git import Git
from wakebus.config import FILE_NAME
from wakebus.config.reading import read_config
from wakebus.home.location import Location
from wakebus.home.paths import write_private
from wakebus.sessions.environment import inheritable
from wakebus.supervisor.checks.rehearsal.steps.setups import RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    lacks,
    raises,
    refused,
    same,
    spend,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import MARKER
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


@step(on=RELOADED)
def the_defaults_are_the_manual_s(bus: Bus, bob: Seat) -> None:
    limits = "limit_counts, limit_windows::text, max_depth, most_messages, most_bytes"
    same(
        bus.sql(f"SELECT {limits} FROM wakebus.seat WHERE name = %s", bob),
        [([20, 120], "{00:01:00,01:00:00}", 20, 10_000, 50_000_000)],
    )
    same(bus.sql("SELECT max_sessions, sleeps FROM wakebus.host"), [(16, False)])
    budgets = bus.operator.spending.budgets()
    same([(it.limit, it.window) for it in budgets if not (it.seat or it.request)], [(100, 86400)])
    bus.write_file()
    same(read_config(bus.folder / FILE_NAME).max_turn, timedelta(hours=2))


@step(on=RELOADED, bob={"watch": ["SEAT"]}, cy={"budget": "1usd/1h"})
def up_applies_the_file_and_nothing_does_before(
    bus: Bus, ann: Seat, bob: Seat, cy: Seat, parked: Seat
) -> None:
    listener, added = bus.listener, Seat.on(bus, f"new-{ann}")
    owed, retired = ann.at_work()
    retired.bus.board.promise(ann)
    retired.may_run("make")
    script = bus.acting_as(ann)
    question = script.handoff("operator", "Which one?").id
    bus.sql("UPDATE wakebus.seat SET engine = 'codex', conversation = name WHERE name = %s", bob)
    park = "UPDATE wakebus.seat SET tries = 9, trouble = 'it broke', retry_at = now() + '1 hour'"
    bus.sql(f"{park} WHERE name = %s", parked)
    parked.send()
    spent, spending = cy.at_work()
    spend(spending.bus, "1")
    spending.await_end()
    bus.seats[added] = bus.seats.pop(ann)
    bus.seats[bob] |= {"env": {"EDITED": "yes"}, "watch": [], "remind_after": "10ms"}
    bus.seats[cy] |= {"budget": "5usd/1h", "role": "Edited."}
    bus.settings |= {"max_sessions": 17, "sleeps": True, "board": "board"}
    bus.operator.board.set(cy, "from before the folder")
    bus.write_file()
    session = bob.live()
    lacks(session.env, "EDITED")
    session.exit()

    has(said := bus.up(), ann, bob, added, "max_sessions", "role")
    lacks(said, "EDITED", "Edited.")  # A value may be a secret.
    eventually((bus.folder / "board" / cy).exists, "the new folder to be filled")
    del bus.settings["board"]
    same((bus.listener, cy.teammate().role), (listener, "Edited."))
    same(bus.sql("SELECT max_sessions, sleeps FROM wakebus.host"), [(17, True)])
    has(bus.reply(owed, "failure"), "retired")
    await_exit(retired.process)
    refused(ann.send)
    refused(script.inbox)
    refused(bus.connected(ann).__enter__)
    same(bus.operator.reply(question, "Too late").kind, "answer")
    becomes(ann.pending_approvals, [])
    with bus.undone():
        bus.operator.announce("news")
        lacks(ann.unread(), "announcement")
    lacks([it.name for it in bus.operator.team()], ann)
    same(bob.conversation(), None)
    eventually(lambda: bus.operator.board.get(ann).error, "a retired seat's promise to break")
    parked.booted()
    same(bus.operator.board.set(bob, "no longer watched").watchers, 0)
    bus.reply(bob.send(), "reminder")
    same(bob.booted().env.get("EDITED"), "yes")
    has([it.id for it in cy.booted().bus.inbox()], spent)
    added.live().exit()


@step(on=RELOADED)
def a_broken_file_leaves_the_old_settings_in_force(bus: Bus, bob: Seat) -> None:
    listener, settings = bus.listener, bus.settings
    bus.seats[bob]["role"] = "Edited."
    for mistake in ({"no_such_setting": True}, {"board": "."}, {"host": "another"}):
        bus.settings = settings | mistake
        bus.hang_up()
        same((mistake, bob.teammate().role), (mistake, ""))
    bus.settings = settings
    bob.live()
    same(bus.listener, listener)
    with raises(psycopg.Error, "already has"):
        bus.sql("SELECT wakebus.rename_seat('rehearsal', %s, %s)", bob, MARKER)


@step(on=RELOADED, git=True, bob={"dir": "SEAT", "worktree": True}, ceo=HUMAN)
def a_renamed_seat_keeps_all_that_it_has(bus: Bus, bob: Seat, ceo: Seat, back: Seat) -> None:
    bus.sql("UPDATE wakebus.seat SET retired = true WHERE name = %s", back)
    request, old = bob.at_work()
    old.may_run("make")
    old.bus.session.report(conversation=bob)
    spend(old.bus, "2")
    old.bus.board.watch(bob)
    old.print("its output")
    eventually(bus.home.session_log(bob, old.session).exists, "its log")
    write_private(bus.home.seat_folder(bob) / "kept", "")
    asked = old.bus.handoff(ceo, "Which one?").id
    builder = Seat.on(bus, f"renamed-{bob}")
    bus.seats[builder] = bus.seats.pop(bob) | {"renamed_from": bob}
    bus.hang_up()

    session = builder.booted()
    await_exit(old.process)
    bus.acting_as(ceo).reply(asked, "This one")
    same((session.folder, len(builder.pending_approvals())), (old.folder, 1))
    same(Git(session.folder).current_branch(), f"wakebus/{builder}")
    same(bus.home.session_log(builder, old.session).exists(), True)
    same((bus.home.seat_folder(builder) / "kept").exists(), True)
    back.live().exit()
    same(bus.operator.board.set(bob, "new").watchers, 1)
    mail = {it.kind: it for it in session.bus.inbox()}
    same((mail["request"].id, mail["answer"].reply_to), (request, asked))
    same(bus.column("SELECT name FROM wakebus.seat WHERE conversation = %s", bob), [builder])
    same([it.usd for it in bus.operator.spending.by_seat() if it.seat == builder], [2])
    session.bus.reply(request, "done")
    session.exit()


@step(on=RELOADED)
def the_bus_s_own_secrets_reach_no_session(bus: Bus) -> None:
    bus.write_file()
    config = read_config(file := bus.folder / FILE_NAME)
    location = Location.of(file, config)
    location = location._replace(url="host=/pooler password=one", listen_url="host=/direct")
    given = dict.fromkeys(("PGSERVICE", "PGSERVICEFILE", "PGSSLKEY", "CW_TOKEN", "GH_TOKEN"), "x")
    given |= {"POOLED": location.url, "DIRECT": location.listen_url, "OTHER": "app://me:one@/db"}
    given |= {"GITHUB_TOKEN": "first", "CW_GITHUB_TOKEN": "second", "A": "first", "B": "a second"}
    same(list(inheritable(location, given)), ["GH_TOKEN"])
