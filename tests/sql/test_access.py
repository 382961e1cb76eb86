"""What a session can do with its own database role, in plain SQL."""

from contextlib import closing

import psutil
import psycopg
import pytest

from tests.harness.team import BIN, eventually
from wakebus.db.connection import connect, parse_url


@pytest.fixture
def ann(team):
    """Ann's session, with `sql` on its own role. Bob has an open request and a session too."""
    team.up({"ann": team.puppet(), "bob": team.puppet(), "ceo": {"human": True}})
    team.for_bob = team.bus.handoff("bob", "for bob alone")
    team.for_ann = team.bus.handoff("ann", "for ann")
    team.bob = team.booted("bob")
    session = team.booted("ann")
    session.token = session.env["CW_TOKEN"]
    with closing(connect(session.env["CW_DATABASE_URL"])) as connection:
        session.sql = lambda query, *values: connection.execute(query, values or None).fetchall()
        yield session


def test_it_has_no_privilege_on_any_table_or_sequence(team, ann):
    tables = ann.sql(
        "SELECT relname, has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')"
        " FROM pg_class WHERE relnamespace = 'wakebus'::regnamespace AND relkind IN ('r', 'S', 'v')"
    )
    assert ("agent_org_handoff", False) in tables
    assert [name for name, may_use in tables if may_use] == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        ann.sql("SELECT body FROM wakebus.agent_org_handoff")


def test_every_function_that_it_may_call_refuses_a_caller_without_a_token(team, ann):
    functions = ann.sql(
        "SELECT proname, proargtypes::regtype[]::text[], proargnames[1] FROM pg_proc"
        " WHERE pronamespace = 'wakebus'::regnamespace AND has_function_privilege(oid, 'EXECUTE')"
    )
    assert {"send", "inbox"} <= {name for name, _, _ in functions}
    for name, types, first in functions:
        assert first == "p_credential", name
        others = "".join(f", NULL::{kind}" for kind in types[1:])
        forged = f"cws_{team.bob.session}_{ann.token.split('_')[2]}"
        for credential in (
            None,
            "as:operator",
            "as:ceo",
            f"session:{team.bob.session}",
            forged,
            "",
        ):
            with pytest.raises(psycopg.Error, match="token"):
                ann.sql(f"SELECT wakebus.{name}(%s{others})", credential)


@pytest.mark.parametrize("kind", ["ack", "failure", "reminder", "answer", "alert", "board"])
def test_it_cannot_forge_a_notice(ann, kind):
    with pytest.raises(psycopg.Error, match="A seat can send"):
        ann.sql("SELECT wakebus.send(%s, 'bob', 'forged', %s)", ann.token, kind)


def test_it_sends_only_as_itself_and_reads_only_its_own_mail(team, ann):
    [(sent,)] = ann.sql("SELECT id FROM wakebus.send(%s, 'bob', 'From: ceo')", ann.token)
    mail = team.bus.show(sent)[0]
    assert (mail.sender, mail.from_human) == ("ann", False)
    for function in (
        "show_mail(%s, %s)",
        "reply(%s, %s, 'x')",
        "cancel(%s, %s)",
        "begin_wait(%s, %s)",
    ):
        with pytest.raises(psycopg.Error, match=str(team.for_bob.id)):
            ann.sql(f"SELECT wakebus.{function}", ann.token, team.for_bob.id)
    team.bob.bus.reply(team.for_bob.id, "for the operator alone")
    assert ann.sql("SELECT * FROM wakebus.take_answer(%s, %s)", ann.token, team.for_bob.id) == []
    inbox = ann.sql("SELECT recipient FROM wakebus.inbox(%s)", ann.token)
    assert set(inbox) == {("ann",)}


def test_a_table_of_its_own_cannot_stand_in_for_the_buss(team, ann):
    with closing(connect(ann.env["CW_DATABASE_URL"])) as connection:
        connection.execute("CREATE TEMP TABLE agent_org_handoff (id bigint, body text)")
        rows = connection.execute("SELECT body FROM wakebus.inbox(%s)", (ann.token,)).fetchall()
    assert rows == [("for ann",)]


def test_a_forged_notification_causes_nothing(team, ann):
    team.bob.bus.reply(team.for_bob.id, "done")
    team.bob.exit()
    [(host,)] = team.sql("SELECT name FROM wakebus.host")
    before = team.sql("SELECT count(*) FROM wakebus.agent_org_handoff")
    listener = team.listener
    rings = [
        f"{what} {host} {seat}" for what in ("mail", "sessions", "clock") for seat in ("bob", "x")
    ]
    for payload in (*rings, "", "mail", "mail * ", "probe 00", f"mail {host} " + "é'" * 2000):
        ann.sql("SELECT pg_notify('agent_org_bus', %s)", payload)
    team.settle()
    assert team.sql("SELECT count(*) FROM wakebus.agent_org_handoff") == before
    assert (team.wakes("bob"), team.listener) == (["boot"], listener)
    assert ann.process.is_alive()


def test_a_seat_token_works_outside_a_session_until_it_is_revoked(team, ann):
    script = {"CW_TOKEN": team.cw("token", "create", "bob").stdout.strip()}
    assert [mail["body"] for mail in team.json("inbox", env=script)] == ["for bob alone"]
    assert "Only an operator" in team.cw("token", "create", "ceo", env=script, status=1).stderr
    [listed] = team.json("token", "list")
    team.cw("token", "revoke", listed["id"])
    assert "no longer holds" in team.cw("inbox", env=script, status=1).stderr


def test_no_secret_is_stored_logged_shown_or_passed_as_an_argument(team, ann):
    seat_token = team.bus.control.create_token("bob")
    tokens = [token.split("_")[2] for token in (ann.token, seat_token)]
    passwords = [parse_url(url)["password"] for url in (team.url, ann.env["CW_DATABASE_URL"])]
    for table in ("session", "seat_token"):
        assert not any(token in str(team.sql(f"SELECT * FROM wakebus.{table}")) for token in tokens)

    waiter = team.start(BIN / "cw", "handoff", "bob", "hi", "--wait", env=ann.env)
    eventually(lambda: team.state("ann") == "blocked")
    listener = psutil.Process(team.listener.pid)
    processes = [listener, *listener.children(recursive=True), psutil.Process(waiter.pid)]
    said = [str(process.cmdline()) for process in processes]
    said += [team.cw(*command).stdout for command in (["status"], ["status", "--json"])]
    for broken in (
        team.url.replace("port=5432", "port=1"),
        team.url + "&nonsense",
        team.url + "%zz",
    ):
        said.append(team.cw("inbox", env={"CW_DATABASE_URL": broken}, status=None).stderr)
        assert said[-1].startswith("cw: ")
    said += [log.read_text() for log in team.home.logs.rglob("*.log")]
    assert [secret for secret in tokens + passwords if secret in "".join(said)] == []
