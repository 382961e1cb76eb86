from datetime import timedelta

import pytest

from tests.console.scenes import HOSTILE, delegation
from wakebus.base.errors import Refused
from wakebus.client import history


def texts(bus, *arguments, **filters):
    return [line.text for line in history.search(bus.caller, *arguments, **filters)]


def test_show_draws_the_timeline_and_the_requests_that_it_led_to(team):
    first, second, builder = delegation(team)
    third = builder.bus.handoff("tester", "Test it").id
    builder.bus.reply(second, "Half way", progress=True)
    builder.bus.reply(second, HOSTILE)
    team.bus.handoff("lead", "Something else")

    shown = team.json("show", first)
    assert [(it["cause"], it["id"]) for it in shown["led_to"]] == [(first, second), (second, third)]
    tree = team.cw("show", first).stdout.partition("It led to\n")[2].splitlines()
    assert tree[0].startswith(f"    #{second} ")
    assert "answered" in tree[0]
    assert tree[1].startswith(f"      #{third} ")

    text = team.cw("show", second).stdout
    steps = [line.split()[1] for line in text.splitlines() if line.startswith("    +")]
    assert steps == ["sent", "acked", "booted", "read", "progress", "answered"]
    assert "| Half way" in text
    assert "\x1b" not in text


def test_a_seat_gets_the_text_of_its_own_mail_only(team):
    first, second, builder = delegation(team)
    builder.bus.handoff("tester", "Test it")
    tester = team.booted("tester")
    tester.bus.inbox()
    tester.bus.handoff("operator", "Between us")
    team.bus.announce("For everyone")

    led_to = team.json("show", second, env=builder.env)["led_to"]
    assert [it["text"] for it in led_to] == ["Test it", None]
    with pytest.raises(Refused, match="no mail"):
        history.consequences(builder.bus.caller, first)
    assert texts(builder.bus) == ["Build the secret wheel", "Test it", "For everyone"]
    assert texts(builder.bus, "between") == texts(builder.bus, recipient="lead") == []
    assert texts(team.bus, "everyone") == ["For everyone"]
    assert [it["text"] for it in team.json("sent", env=builder.env)] == ["Test it"]
    assert builder.bus.has_unread()


def test_a_search_takes_its_text_literally_and_in_any_case(team):
    bodies = ["100% of a_b", "1000 of axb", "Ünïcode ЖУК", "a.*(b\\d[", "x" * 5000 + " needle"]
    for body in bodies:
        team.bus.handoff("operator", body)
    for query, found in {"0% ": 0, "A_B": 0, "ünÏcode жук": 2, ".*(b\\d[": 3}.items():
        assert texts(team.bus, query) == [bodies[found]]
    assert texts(team.bus, "NEEDLE") == ["…" + "x" * 19 + " needle"]


def test_filters_and_pages_reach_across_steps_and_gaps(team, monkeypatch):
    team.write([])
    monkeypatch.setattr(history, "STEP", 3)
    ids = [team.bus.handoff("operator", f"job {number}").id for number in range(5)]
    team.sql("UPDATE wakebus.agent_org_handoff SET created_at = now() - interval '2 days'")
    team.sql("ALTER TABLE wakebus.agent_org_handoff ALTER id RESTART WITH 1000000000000")
    ids += [team.bus.handoff("operator", f"job {number}").id for number in range(5, 10)]
    team.bus.reply(ids[1], "done")

    assert texts(team.bus, "job") == [f"job {number}" for number in range(10)]
    assert texts(team.bus, state="answered") == ["job 1"]
    assert texts(team.bus, kind="answer") == ["done"]
    assert len(texts(team.bus, "job", since=timedelta(days=1))) == 5

    page = team.cw("history", "job", "-n", 4)
    assert f"--before {ids[6]}" in page.stderr
    older = team.json("history", "job", "-n", 4, "--before", ids[6])
    assert [line["id"] for line in older] == ids[2:6]
    assert "Did you mean operator?" in team.cw("history", "--to", "operater", status=1).stderr
