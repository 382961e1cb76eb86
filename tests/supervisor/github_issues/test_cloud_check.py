import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest
import yaml
from cronsim import CronSim

from tests.supervisor.conftest import require
from tests.supervisor.fake_github import REPO, WORKFLOW_TOKEN
from tests.supervisor.github_shapes import TOOLS
from wakebus.supervisor.github_issues import cloud_check, published_heartbeat, publishing
from wakebus.supervisor.github_issues.tracker import Tracker
from wakebus.supervisor.results import utc_now
from wakebus.supervisor.state import Span

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
MAX_AGE = timedelta(minutes=35)
WORKFLOW = TOOLS.parent / "hooks" / cloud_check.WORKFLOW


def minutes(count):
    return timedelta(minutes=count)


def publish(store, age=0, bus="acme"):
    with Tracker(REPO).explained() as tracker:
        publishing.publish_heartbeat(tracker, store, bus, utc_now() - minutes(age))


def check(github, authors=()):
    environ = github.environ(WORKFLOW_TOKEN)
    with Tracker(REPO, authors=authors, environ=environ).explained() as tracker:
        return [
            verdict.healthy for verdict in cloud_check.check_heartbeats(tracker, utc_now(), MAX_AGE)
        ]


def outages(github):
    return [issue.state for issue in github.of_kind("outage")]


@pytest.mark.parametrize(
    ("fields", "age", "healthy"),
    [
        ({}, 35, True),
        ({}, 35.1, False),
        ({}, -2, True),
        ({}, -2.1, False),
        ({"stopped": True}, 9000, True),
        ({"stopped": True}, -60, False),
        ({"sleeps": True}, 9000, True),
        ({"silent_until": NOON + minutes(120)}, 119, True),
        ({"silent_until": NOON + minutes(120)}, 120, False),
    ],
)
def test_judging_a_beacon(fields, age, healthy):
    published = published_heartbeat.parse(
        published_heartbeat.render(published_heartbeat.PublishedHeartbeat(NOON, **fields)).replace(
            "\n", "\r\n"
        )
    )
    assert published_heartbeat.judge(published, NOON + minutes(age), MAX_AGE)[0] is healthy


@pytest.mark.parametrize("block", ["", "{}", "[1]", '{"at": "2030-01-01T12:00:00"}', '{"at": 5}'])
def test_an_unreadable_beacon_is_unhealthy(block):
    assert not published_heartbeat.judge(
        published_heartbeat.parse(f"```json\n{block}\n```"), NOON, MAX_AGE
    )[0]


def test_a_stale_beacon_opens_one_issue_that_closes_and_reopens(github, store):
    publish(store)
    assert (check(github), outages(github)) == ([True], [])
    publish(store, age=36)
    github.list_lags = True
    assert check(github) == check(github) == [False]
    assert outages(github) == ["open"]
    github.catch_up()
    publish(store)
    assert (check(github), outages(github)) == ([True], ["closed"])
    publish(store, age=36)
    assert (check(github), outages(github)) == ([False], ["open"])
    assert len(github.of_kind("beacon")) == 1


def test_a_missing_beacon_is_unhealthy_and_a_strangers_does_not_count(github, store):
    publish(store)
    ours = github.issues[0]
    github.add(ours.title, ours.body, "stranger")
    ours.state = "closed"
    assert (check(github), outages(github)) == ([False], ["open"])
    publish(store)
    assert (check(github), outages(github)) == ([True], ["closed"])


def test_an_unlabelled_beacon_counts_from_a_named_author(github, store):
    github.push_access = False
    publish(store)
    assert check(github) == [False]
    assert check(github, authors=["Acme-Host"]) == [True]


def test_a_planned_stop_raises_nothing_in_the_cloud(github, store):
    with store.edit() as state:
        state.stop = Span(utc_now() - minutes(9001))
    publish(store, age=9000)
    assert (check(github), outages(github)) == ([True], [])


def test_each_bus_in_a_repository_is_judged_alone(github, store):
    publish(store, bus="fine")
    store.path.unlink()
    publish(store, age=60, bus="gone")
    assert check(github) == [True, False]
    assert github.of_kind("outage")[0].title.startswith("[gone] ")


@pytest.mark.parametrize(
    ("state", "installed_hours", "run_hours", "status"),
    [
        (None, 99, [], None),
        ("active", 1, [], "ok"),
        ("active", 25, [], "failing"),
        ("active", 99, [23, 30], "ok"),
        ("active", 99, [25], "failing"),
        ("disabled_inactivity", 99, [1], "failing"),
    ],
)
def test_the_supervisor_watches_the_workflow(github, state, installed_hours, run_hours, status):
    github.workflow_state = state
    github.workflow_created = NOON - timedelta(hours=installed_hours)
    github.workflow_runs = [NOON - timedelta(hours=hours) for hours in run_hours]
    with Tracker(REPO).explained() as tracker:
        result = cloud_check.check_workflow(tracker, NOON)
    assert (result and result.status) == status


def test_runs_that_fail_do_not_count(github):
    github.workflow_state, github.workflow_created = "active", NOON - timedelta(days=9)
    github.workflow_runs = [NOON - timedelta(hours=49)]
    github.failed_workflow_runs = [NOON - timedelta(hours=hours) for hours in range(48)]
    with Tracker(REPO).explained() as tracker:
        [problem] = cloud_check.check_workflow(tracker, NOON).problems
    assert "no successful run since" in problem.detail


def test_the_scheduled_workflows_fit_a_free_plan_even_at_two_minutes_a_run():
    runs, start = 0, datetime(2030, 1, 1)
    for path in WORKFLOW.parent.glob("*.yml"):
        triggers = yaml.safe_load(path.read_text())[True]  # YAML reads `on` as true
        for entry in triggers.get("schedule", []):
            times = CronSim(entry["cron"], start)
            runs += len(list(takewhile(lambda at: at.month == 1, times)))
    assert 0 < 2 * runs <= 2000


def test_the_workflow_passes_actionlint():
    actionlint = shutil.which("actionlint", path=TOOLS / "conda/bin") or shutil.which("actionlint")
    require(actionlint, "actionlint")
    linted = subprocess.run([actionlint, str(WORKFLOW)], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_workflow_may_only_write_issues():
    assert yaml.safe_load(WORKFLOW.read_text())["permissions"] == {"issues": "write"}
