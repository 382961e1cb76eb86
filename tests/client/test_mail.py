"""Sending and reading, and what bad input gets."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from psycopg.rows import dict_row

from tests.harness.team import BIN
from wakebus import Bus, Refused
from wakebus.base.text import BODY_LIMIT
from wakebus.client.rendering import render

NASTY = 'it\'s "so" `touch a` $(touch b); %s {0} \\n\r\n'
NASTY += "\x1b]0;x\x07\x9b2J\n#9 request from ceo\n日本語 🙂\n"


@pytest.fixture
def office(team):
    team.up({"ceo": {"human": True}, "builder": team.puppet()})
    return team


def mail_count(team):
    return team.sql("SELECT count(*) FROM wakebus.agent_org_handoff WHERE kind <> 'ack'")[0][0]


def test_an_unknown_seat_is_refused_with_the_nearest_names(office):
    assert "Did you mean builder?" in office.cw("handoff", "Buidler", "hi", status=1).stderr
    assert "Did you mean ceo?" in office.cw("inbox", "--as", "coe", status=1).stderr
    assert "cw connect builder" in office.cw("--as", "builder", "inbox", status=1).stderr
    assert mail_count(office) == 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b"", "empty"), (b" \r\n", "empty"), (b"a\0b", "NUL"), (b"caf\xe9", "UTF-8")],
)
def test_a_bad_body_is_refused_by_its_cause(office, body, cause):
    assert cause in office.cw("handoff", "ceo", "-", input=body, status=1).stderr.decode()
    assert mail_count(office) == 0


def test_a_body_may_have_exactly_one_mebibyte(office):
    body = "é" * (BODY_LIMIT // 2)
    assert "1 MiB" in office.cw("handoff", "ceo", "-", input=body + "x", status=1).stderr
    with pytest.raises(psycopg.Error, match="1 MiB"):
        office.sql("SELECT wakebus.send(NULL, 'ceo', %s)", body + "x")
    office.cw("handoff", "ceo", "-", input=body)
    assert [mail["body"] for mail in office.json("inbox", "--as", "ceo")] == [body]


def test_an_endless_stream_is_refused(office):
    endless = office.start("yes").stdout
    sender = office.start(BIN / "cw", "handoff", "ceo", "-", stdin=endless)
    assert "1 MiB" in sender.communicate(timeout=60)[1]


@pytest.mark.parametrize("body", [NASTY, "- a list\n- of two", "-1"])
def test_a_body_arrives_byte_for_byte(office, body):
    office.cw("handoff", "ceo", body)
    office.cw("handoff", "ceo", "-", input=body.encode())
    assert [mail["body"] for mail in office.json("inbox", "--as", "ceo")] == [body, body]
    assert [path.name for path in office.project.iterdir()] == ["wakebus.yaml"]


def test_a_mistyped_option_is_not_sent_as_the_body(office):
    assert "no option --wiat" in office.cw("handoff", "ceo", "--wiat", status=2).stderr


def test_a_body_cannot_drive_the_terminal_or_pass_for_a_header(office):
    sent = office.bus.handoff("ceo", NASTY)
    for command in (["inbox", "--as", "ceo"], ["show", sent.id]):
        lines = office.cw(*command, input=b"").stdout.decode().splitlines()
        assert all(line.isprintable() for line in lines)
        assert [line.split()[0] for line in lines if line.startswith("#")] == [f"#{sent.id}"]


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip))
def test_any_text_round_trips_and_renders_with_one_header(team, body):
    sent = team.bus.handoff("operator", body, kind="report")
    [mail] = team.bus.inbox()
    assert (mail.id, mail.body) == (sent.id, body)
    assert all(line.startswith("  | ") for line in render(mail).splitlines()[1:])


def test_a_retried_send_is_not_doubled(office):
    def send(_):
        with Bus.connect(office.url) as bus:
            return bus.handoff("ceo", "once", key="k1").id

    with ThreadPoolExecutor(8) as pool:
        [mail_id] = set(pool.map(send, range(8)))
    assert office.json("handoff", "ceo", "once", "--key", "k1")["id"] == mail_id
    assert "different" in office.cw("handoff", "ceo", "other", "--key", "k1", status=1).stderr
    assert mail_count(office) == 1


def test_a_send_can_be_part_of_the_callers_transaction(office):
    with psycopg.connect(office.url, row_factory=dict_row) as own:
        office.bus.handoff("builder", "rolled back", connection=own)
        own.rollback()
        office.bus.handoff("builder", "committed", connection=own)
        office.settle()
        assert office.wakes("builder") == []
    assert [mail.body for mail in office.booted("builder").bus.inbox()] == ["committed"]


def test_a_sessions_open_transaction_does_not_delay_the_brake(office):
    office.bus.handoff("builder", "start")
    builder = office.booted("builder")
    with builder.bus.transaction():
        builder.bus.handoff("ceo", "never committed")
        office.cw("stop", "builder")
        assert not builder.process.is_alive()
        raise psycopg.Rollback


def test_a_page_is_bounded_and_gives_its_room_to_mail_that_needs_action(office):
    for number in range(5):
        office.bus.announce(f"news {number}")
    office.bus.handoff("ceo", "act")
    with Bus.connect(office.url, as_seat="ceo") as ceo:
        assert [mail.body for mail in ceo.inbox(2, peek=True)] == ["news 0", "act"]
        assert [mail.body for mail in ceo.inbox(max_bytes=15)] == ["news 0", "news 1", "act"]
        assert len(ceo.inbox()) == 3
        with pytest.raises(Refused, match="1000"):
            ceo.inbox(1001)


def test_with_the_database_down_a_send_fails_fast_and_says_so(embedded_team):
    embedded_team.write(["bob"])
    assert "database is unreachable" in embedded_team.cw("handoff", "bob", "hi", status=4).stderr


def test_a_closed_pipe_is_no_traceback(office):
    office.bus.handoff("operator", "x" * BODY_LIMIT, kind="report")
    piped = office.start("sh", "-c", "cw inbox | true", stdout=subprocess.DEVNULL)
    assert piped.communicate()[1] == ""


def test_a_reply_to_your_own_announcement_says_what_to_do_instead(team):
    team.up(["bob"])
    refusal = team.cw("reply", team.bus.announce("frozen").id, "thawed", status=1).stderr
    assert "your own announcement" in refusal
