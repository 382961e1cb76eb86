from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.team import eventually
from tests.sql.stage import Stage
from wakebus.config.schedules import next_run
from wakebus.listener.schedules import send_due_schedules

NIGHTLY = {"cron": "0 2 * * *", "timezone": "Asia/Tokyo", "to": "lead", "body": "Update."}


@pytest.fixture
def stage(team):
    with closing(Stage(team)) as made:
        yield made.up("lead", schedules={"nightly": NIGHTLY | {"budget": "5usd"}})


def sent(team):
    query = "SELECT id FROM wakebus.agent_org_handoff WHERE body = 'Update.' ORDER BY id"
    return [number for (number,) in team.sql(query)]


def make_due(team, ago="1 second"):
    team.sql("UPDATE wakebus.schedule SET next_at = now() - %s::interval", ago)


def test_the_listener_sends_each_run_when_it_is_due_and_stops_when_it_is_taken_out(team):
    team.up(["lead"], schedules={"often": NIGHTLY | {"cron": "* * * * * *"}})
    lead = team.booted("lead")
    for _ in range(2):
        [mail] = eventually(lead.bus.inbox)
        assert (mail.sender, mail.body) == ("operator", "Update.")
        lead.bus.reply(mail.id, "done")
    team.up(["lead"])
    assert team.bus.schedules() == []


def test_a_new_schedule_waits_for_its_time_in_its_zone(team, stage):
    assert 0 < send_due_schedules(stage, "here") <= 600
    [schedule] = team.bus.schedules()
    assert (sent(team), f"{schedule.next_at.astimezone(UTC):%R}") == ([], "17:00")


def test_after_downtime_one_run_is_sent_with_its_budget(team, stage):
    make_due(team, "9 days")
    stage.up("lead", schedules={"nightly": NIGHTLY | {"budget": "5usd"}})  # as a restart does
    for _ in range(2):
        send_due_schedules(stage, "here")
    [request] = sent(team)
    assert (team.bus.spending.budgets()[-1].request, team.bus.spending.budgets()[-1].limit) == (
        request,
        5,
    )


def test_none_is_sent_while_the_last_is_open(team, stage):
    for _ in range(3):
        make_due(team)
        send_due_schedules(stage, "here")
    [request] = sent(team)
    assert team.bus.schedules()[0].skipped == 2
    team.bus.cancel(request)
    make_due(team)
    send_due_schedules(stage, "here")
    assert len(sent(team)) == 2


def test_of_two_hosts_that_saw_a_run_due_one_sends_it(team, stage):
    with closing(Stage(team, "there")) as there:
        there.up("other", schedules={"nightly": NIGHTLY})
        make_due(team)
        [(_, _, _, due, now)] = there.call("schedules_of", "there")
        send_due_schedules(stage, "here")
        team.bus.cancel(sent(team)[0])
        there.call("advance_schedule", "nightly", due, now + timedelta(days=1))
    assert len(sent(team)) == 1


@given(st.sampled_from(["2027-03-26", "2027-10-29"]), st.integers(0, 4), st.integers(1, 200))
def test_a_daily_run_comes_once_a_day_when_the_clocks_change(first_day, hour, step):
    """The listener may start, and so work out the next time, at any moment."""
    zone = ZoneInfo("Europe/Berlin")
    now = datetime.fromisoformat(first_day).replace(tzinfo=zone).astimezone(UTC)
    end, times = now + timedelta(days=4), set()
    while (now := now + timedelta(minutes=step)) < end:
        times.add(time := next_run(f"30 {hour} * * *", zone.key, now))
        assert time > now
    days = sorted(time.astimezone(zone).toordinal() for time in times)
    assert days == list(range(days[0], days[-1] + 1))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"cron": "0 25 * * *"}, "schedules.nightly: cron: '0 25 * * *' is not a cron line (Bad"),
        ({"cron": "0 0 30 2 *"}, "is not a cron line"),
        ({"timezone": "Berlin"}, "schedules.nightly: timezone: 'Berlin' is unknown"),
        ({"budget": "5usd/24h"}, "schedules.nightly.budget: '5usd/24h' is not an amount"),
        ({"to": "leed"}, 'schedules.nightly.to: there is no seat named "leed"'),
    ],
)
def test_a_mistake_names_the_setting(team, wrong, message):
    team.write(["lead"], schedules={"nightly": NIGHTLY | wrong})
    assert message in team.cw("up", "--no-monitor", status=None).stderr
