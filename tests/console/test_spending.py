from decimal import Decimal

import pytest

from tests.harness.team import eventually
from wakebus.client.spending import ModelCall

from .dashboard.served import Served
from .scenes import HOSTILE, ONLY_ACK
from .test_status import line_with


def spend(session, key, usd, model="small"):
    session.bus.session.record_calls([ModelCall(key, model, 1000, 200, 0, 30, Decimal(usd))])


@pytest.fixture
def builder(team):
    """A session that is at work, beside a seat whose engine reports no usage."""
    seats = {"builder": team.puppet(budget="2usd/1h"), "zed": {"engine": "zulu"}}
    team.up(seats, budget="50usd/24h", supervisor={"canaries": ONLY_ACK})
    team.bus.handoff("builder", "Build")
    session = team.booted("builder")
    session.bus.inbox()
    return session


def test_status_shows_spend_while_the_turn_runs_and_never_calls_an_unmetered_seat_free(
    team, builder
):
    spend(builder, "a", "0.25")
    spend(builder, "b", "0.5", model="large")
    text = team.cw("status").stdout
    assert line_with(text, "builder", "running", "$0.75", "2.4k tokens in, 60 out")
    assert "$" not in line_with(text, "zed", "unmetered")
    assert line_with(text, "builder's budget", "$0.75 of $2.00")
    assert "list prices" in text
    usd = {seat["name"]: seat["usd"] for seat in team.json("status")["seats"]}
    assert usd == {"builder": 0.75, "operator": 0, "zed": None}


def test_an_exhausted_budget_is_the_verdict_and_its_mail_is_not_stuck(team, builder):
    spend(builder, "a", "2.5")
    builder.exit()
    team.bus.handoff("builder", "More")
    eventually(lambda: team.state("builder") == "deferred")
    team.sql("UPDATE wakebus.host SET awake_since = now() - interval '1 day'")
    team.sql("UPDATE wakebus.agent_org_handoff SET created_at = now() - interval '1 hour'")
    assert team.json("monitor", "--once")["incidents"] == []
    found = team.json("status")
    [need] = found["needs_you"]
    assert found["verdict"]["headline"] == "1 exhausted budget needs you"
    assert "builder's budget of $2.00/" in need["text"]
    assert need["action"] == "cw budget add 2usd --seat builder"
    assert "out of budget" in team.cw("canary", "seat", "builder").stdout

    # The listener still takes it for exhausted, as if it had missed its timer.
    team.sql("UPDATE wakebus.budget SET exhausted_until = now() - interval '20 minutes'")
    stuck = team.sql("SELECT kind FROM wakebus.troubled_seats('1h', '15m', '2h')")
    assert stuck == [("unread",)]


def test_the_metrics_and_the_page_have_spend_by_model_and_each_budget(team, builder):
    spend(builder, "a", "0.25")
    spend(builder, "b", "2", model=HOSTILE)
    team.bus.spending.add("1usd")
    served = Served(team)
    assert {
        ("wakebus_spend_usd_total", "small", "builder"): 0.25,
        ("wakebus_model_tokens_total", "input", "small", "builder"): 1200,
        ("wakebus_seat_unmetered", "zed"): 1,
        ("wakebus_budget_spent", "50", "", "", "usd", "86400"): 2.25,
        ("wakebus_budget_limit", "50", "", "", "usd", "86400"): 51,
        ("wakebus_budget_exhausted", "50", "", "", "usd", "86400"): 0,
        ("wakebus_budget_exhausted", "2", "", "builder", "usd", "3600"): 1,
    }.items() <= served.samples().items()
    page = served.get("/").text
    assert all(words in page for words in ("$2.25", "of $51.00", "unmetered", "list prices"))
    page = served.get("/spend").text
    assert all(words in page for words in ("$2.25", "of $51.00", "small", "&lt;img src=x"))
    assert "<img src=x" not in page
    [(request,)] = team.sql("SELECT id FROM wakebus.agent_org_handoff WHERE kind = 'request'")
    assert "$2.25</b>" in served.get(f"/mail/{request}?token={served.token}").text
