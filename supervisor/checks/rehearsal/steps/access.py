"""Who may do what, and where secrets go."""

import shutil
from base64 import b64encode
from pathlib import Path

import psycopg

import wakebus
from wakebus.client.history import search
from wakebus.supervisor.checks.rehearsal.trial import (
    NUDGED,
    Bus,
    Seat,
    eventually,
    has,
    lacks,
    raises,
    refused,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import API_KEY, GITHUB_TOKENS


@step(
    bob={
        "dir": "elsewhere",
        "env": {"FROM_THE_FILE": "yes", "TMPDIR": "own"},
        "role": "Tests things.",
        **NUDGED,
    }
)
def a_session_gets_its_settings_and_no_secret_of_the_bus(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    same((session.folder, bob.teammate().role), (bus.folder / "elsewhere", "Tests things."))
    same((session.env.get("FROM_THE_FILE"), session.env.get("SOME_API_KEY")), ("yes", API_KEY))
    owner_login = bus.url.partition("@")[0]
    for name, value in session.env.items():
        for secret in (*GITHUB_TOKENS.values(), owner_login, bus.env["PGPASSWORD"]):
            same((name, secret in value), (name, False))
    same(shutil.which("cw", path=session.env["PATH"]), str(bus.home.bin / "cw"))
    same([Path(session.env[it]).is_dir() for it in ("TMUX_TMPDIR", "SCREENDIR")], [True, True])
    same(Path(session.env["CW_CONFIG"]).parent, bus.folder)
    lacks(session.env, "TMUX", "PGPASSFILE")
    bob.send()
    nudge = bob.nudged()
    same((nudge.folder, nudge.env["TMPDIR"], session.env["TMPDIR"]), (session.folder, "own", "own"))
    lacks(nudge.env, *GITHUB_TOKENS, "PGPASSWORD")


@step(bob={"env": {"MY_PAT": "made up/pat", "DB_PASSWORD": "made-up", "SHORT_KEY": "end"}})
def secrets_are_hidden_in_a_log_and_tokens_are_not_stored(bus: Bus, bob: Seat) -> None:
    session = bob.live()
    secrets = [API_KEY, b64encode(API_KEY.encode()).decode(), session.env["CW_TOKEN"]]
    secrets += API_KEY.encode().hex(), "made%20up%2Fpat", "made-up"
    session.complain(f"An error about {API_KEY}")
    session.print(f"{' '.join(secrets)} and the end")
    session.exit()
    log = bus.home.session_log(bob, session.session)
    eventually(lambda: log.exists() and "the end" in log.read_text(), "the session's output")
    has(log.read_text(), "An error about [hidden]")
    lacks(log.read_text(), *secrets)
    lacks((bus.home.logs / "listener.log").read_text(), *secrets)
    stored = bus.sql("SELECT * FROM wakebus.session WHERE seat = %s", bob)
    lacks(str(stored), session.env["CW_TOKEN"].rpartition("_")[2])


@step()
def a_session_acts_only_as_its_seat(bus: Bus, ann: Seat, bob: Seat) -> None:
    session = ann.live().bus
    for_bob, working = bob.at_work(body="for bob alone")
    sent, _ = bus.operator.show(session.handoff(bob, "From: operator").id)
    same((sent.sender, sent.from_human), (ann, False))
    refused(session.show, for_bob)
    refused(session.reply, for_bob, "not mine")
    refused(session.cancel, for_bob)
    refused(session.handoff, bob, "not mine", cause=for_bob)
    refused(session.caller.call, "begin_wait", for_bob)
    working.bus.reply(for_bob, "for the operator alone")
    same(session.caller.call("take_answer", for_bob), [])
    same(search(session.caller, "alone"), [])
    same([it.id for it in search(bus.operator.caller, "FOR BOB", recipient=bob)], [for_bob])
    for kind in ("ack", "failure", "reminder", "answer", "alert", "board", "timer"):
        refused(session.caller.call, "send", bob, "forged", kind)
    same({it.recipient for it in session.inbox()} - {ann}, set())


@step()
def only_an_operator_controls_seats(bus: Bus, ann: Seat, bob: Seat) -> None:
    session = ann.live()
    control = session.bus.control
    for act in (control.pause, control.resume, control.stop, control.reset, control.create_token):
        refused(act, bob)
    refused(control.revoke_token, 1)
    refused(control.tokens)
    with raises(wakebus.Refused, "operator"):
        control.retire_host("elsewhere")
    with raises(psycopg.Error, "human"):
        bus.sql("SELECT wakebus.inbox(%s)", f"as:{bob}")
    refused(control.move, bob, "elsewhere", new_host=True)
    refused(session.bus.drop_queue, bob)
    refused(session.bus.spending.add, "1usd")
    has(bus.cw("up", env=session.env, status=1), "operator")


@step()
def the_sessions_role_can_only_call_functions_with_a_token(bus: Bus, ann: Seat, bob: Seat) -> None:
    session, other = ann.live(), bob.live()
    connection = session.bus.caller.connection
    tables = connection.execute(
        "SELECT relname FROM pg_class WHERE relnamespace = 'wakebus'::regnamespace"
        " AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE')"
    )
    same(tables.fetchall(), [])
    functions = connection.execute(
        "SELECT proname, proargtypes::regtype[]::text[] FROM pg_proc"
        " WHERE pronamespace = 'wakebus'::regnamespace AND has_function_privilege(oid, 'EXECUTE')"
    ).fetchall()
    forged = f"cws_{other.session}_{session.env['CW_TOKEN'].rpartition('_')[2]}"
    for name, types in functions:
        others = "".join(f", NULL::{kind}" for kind in types[1:])
        for credential in (None, "as:operator", f"session:{other.session}", forged):
            with raises(psycopg.Error, "token"):
                connection.execute(f"SELECT wakebus.{name}(%s{others})", [credential])
    with bus.undone():  # The listener would soon end the session, which also ends its token.
        bus.operator.control.stop(ann)
        for name, types in functions:
            if name not in ("record_calls", "check_turn"):  # It may still say what it has spent.
                with raises(wakebus.Refused, "token"), bus.operator.transaction():
                    others = "".join(f", NULL::{kind}" for kind in types[1:])
                    bus.sql(f"SELECT wakebus.{name}(%s{others})", session.env["CW_TOKEN"])
    for ring in ("mail", "sessions", "clock", "board", "nonsense"):
        connection.execute("SELECT pg_notify('agent_org_bus', %s)", [f"{ring} rehearsal {bob}"])
    same((bob.final_wakes(), other.process.is_alive()), (["boot"], True))


@step()
def a_token_ends_with_its_session_or_when_it_is_revoked(bus: Bus, bob: Seat) -> None:
    sent, old = bob.at_work()
    old.exit()
    lacks(old.env.values(), bob.booted().env["TMUX_TMPDIR"])
    refused(old.bus.inbox)
    refused(old.bus.reply, sent, "from the old session")
    refused(old.bus.board.set, bob, "from the old session")

    control = bus.operator.control
    with wakebus.Bus.connect(old.env["CW_DATABASE_URL"], token=control.create_token(bob)) as script:
        same(script.reply(sent, "from a script").kind, "answer")
        [token] = [it for it in control.tokens() if it.seat == bob]
        with raises(psycopg.Error, "token"):
            bus.sql("SELECT wakebus.inbox(%s)", f"cwt_{token.id}_made-up")
        control.revoke_token(token.id)
        refused(script.inbox)


_WITHOUT_VARIABLES = """
    read -r _ _ _ _ _ request _
    unset CW_TOKEN CW_SEAT CW_DATABASE_URL
    cw reply "$request" "still me"
"""


@step(bob={"command": ["sh", "-c", _WITHOUT_VARIABLES]})
def a_session_that_loses_its_variables_does_not_become_the_operator(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    same(bus.reply(request, "answer"), "still me")
    has(bus.cw("inbox", env=bus.env | {"CW_SEAT": bob}, status=1), "CW_TOKEN")
