import os
import signal
from datetime import timedelta

import pytest

from tests.harness.team import eventually
from tests.supervisor.fake_github import WORKFLOW_TOKEN, Failure
from tests.supervisor.watched import Watched
from wakebus.supervisor.results import utc_now
from wakebus.supervisor.store import Store

DROP_TRIGGER = "DROP TRIGGER agent_org_bus ON wakebus.agent_org_handoff"
TITLE = "The trigger agent_org_bus is missing"
ISSUE = (f"[test] {TITLE}", "open")


@pytest.fixture
def broken(watched):
    watched.only().up().team.sql(DROP_TRIGGER)
    return watched


def cloud_says(watched, status):
    env = watched.github.environ(WORKFLOW_TOKEN)
    return watched.team.cw("beacon", "check", "--max-age", "0s", env=env, status=status).stdout


@pytest.mark.parametrize(
    ("env", "repo", "has_issues", "message"),
    [
        ({"CW_GITHUB_TOKEN": "wrong"}, "acme/ops", True, "GitHub rejected the token"),
        ({"GITHUB_TOKEN": ""}, "acme/ops", True, "There is no token"),
        ({}, "acme/typo", True, "no repository acme/typo"),
        ({}, "acme/ops", False, "Issues are disabled in acme/ops"),
        ({"GITHUB_API_URL": "http://127.0.0.1:1"}, "acme/ops", True, "did not answer"),
    ],
)
def test_an_alert_that_cannot_go_is_sent_once_that_is_fixed(broken, env, repo, has_issues, message):
    broken.supervisor["github"], broken.github.has_issues = {"repo": repo}, has_issues
    assert TITLE in broken.cycle(4, env=env)
    [line] = broken.stderr.splitlines()
    assert message in line
    assert any(TITLE in page for page in broken.pages())

    broken.supervisor["github"], broken.github.has_issues = {"repo": "acme/ops"}, True
    assert broken.cycle(1) == [TITLE]
    assert broken.issues() == [ISSUE]


def test_a_rate_limit_is_waited_out_across_runs(broken):
    github = broken.github
    github.failure = Failure(429, "Too many requests", {"Retry-After": "600"})
    broken.cycle(4)
    github.failure, github.requests = None, []
    assert "rate limit" in broken.team.cw("monitor", "--once", status=4).stderr
    assert github.requests == []
    with Store.of(broken.team.home).edit() as state:
        state.publishing.not_before -= timedelta(seconds=600)
    broken.cycle(1)
    assert broken.issues() == [ISSUE]


def test_overlapping_runs_tell_a_person_once(broken):
    runs = [broken.team.start("cw", "monitor", "--once", "--all") for _ in range(4)]
    assert [run.wait() for run in runs] == [1] * 4
    assert broken.issues() == [ISSUE]
    assert (len(broken.pages()), len(broken.alerts())) == (1, 1)
    assert len(broken.github.of_kind("beacon")) == 1
    assert TITLE in (broken.team.home.logs / "monitor-once.log").read_text()


def test_a_failed_notify_is_reported_and_tried_again(watched):
    team = watched.only().team
    watched.seats["operator"]["notify"] = ["sh", "-c", "test -e ok && env >> pages && cat >> pages"]
    watched.up().team.sql(DROP_TRIGGER)
    assert watched.cycle(4) == [TITLE, "Alerts do not reach the operator"]
    assert "exited with status 1" in watched.stderr
    (team.project / "ok").touch()
    assert watched.cycle(1) == [TITLE]
    page = (team.project / "pages").read_text()
    assert page.count(TITLE) == 1
    assert "GITHUB_TOKEN" not in page


def test_an_edit_that_was_never_applied_does_not_choose_the_command(watched):
    watched.only().up().cycle(0)
    watched.seats["operator"]["notify"] = ["touch", "escaped"]
    watched.team.sql(DROP_TRIGGER)
    watched.write()
    watched.team.cw("monitor", "--once", "--all", status=1)
    assert len(watched.pages()) == 1
    assert not (watched.team.project / "escaped").exists()


def test_a_channel_that_is_added_hears_of_open_incidents_and_not_of_past_ones(watched):
    operator = watched.seats.pop("operator")
    watched.only().up().team.kill_listener()
    watched.up().cycle(1)
    watched.team.sql(DROP_TRIGGER)
    assert watched.cycle(1) == [TITLE]
    watched.seats["operator"] = operator
    watched.cycle(1)
    assert [page.splitlines()[0] for page in watched.pages()] == [f"[test] {TITLE}"]


def test_notify_gets_the_same_environment_from_the_listener_and_from_cw_alert(watched):
    team = watched.team
    watched.seats["operator"] = {
        "human": True,
        "notify": ["sh", "-c", "env >> pages; echo ---- >> pages"],
    }
    team.env["WHEN"] = "at cw up"
    watched.up().team.bus.handoff("operator", "Hello")
    eventually(watched.pages)
    team.cw("alert", env={"WHEN": "later"})
    from_listener, from_alert = (set(page.splitlines()) for page in watched.pages())
    assert "WHEN=at cw up" in from_alert
    # The listener runs it as a session, so that it can read the mail.
    identity = {"CW_SEAT", "CW_TOKEN", "CW_SESSION", "CW_DATABASE_URL"}
    assert {line.partition("=")[0] for line in from_alert ^ from_listener} == identity


def test_the_test_alert_tries_every_channel(watched):
    team = watched.up().team
    assert all(channel["ok"] for channel in team.json("alert"))
    team.settle()
    assert [issue.state for issue in watched.github.of_kind("test")] == ["closed"]
    assert [mail.kind for mail in team.bus.inbox()] == ["alert"]
    assert sum("Test alert" in page for page in watched.pages()) == 1
    failed = team.cw("alert", env={"GITHUB_TOKEN": "wrong"}, status=4)
    assert "github: FAILED. GitHub rejected the token" in failed.stdout


def test_a_silence_holds_back_incidents_here_and_in_the_cloud(broken):
    broken.team.cw("silence", "1h", "--reason", "maintenance")
    assert "silenced until" in cloud_says(broken, 0)
    assert (broken.cycle(0), broken.issues(), broken.pages()) == ([], [], [])
    assert broken.view().silent_until > utc_now()
    broken.team.cw("silence", "off")
    cloud_says(broken, 1)
    assert broken.cycle(1) == [TITLE]


def test_an_agent_cannot_silence_the_alerts(watched):
    watched.write()
    refused = watched.team.cw("silence", "1h", env={"CW_SEAT": "builder"}, status=1)
    assert "Only an operator" in refused.stderr


@pytest.mark.parametrize("resident", [True, False])
def test_cw_down_raises_nothing_and_cw_up_ends_the_quiet(embedded_team, github, code, resident):
    watched = Watched(embedded_team, github, code).only("ack").up(monitor=resident)
    assert watched.cycle(0) == []
    embedded_team.cw("down")
    assert "stopped on purpose" in cloud_says(watched, 0)
    assert (watched.cycle(0), watched.issues(), watched.pages()) == ([], [], [])

    watched.up()
    os.kill(embedded_team.listener.pid, signal.SIGSTOP)
    assert watched.cycle(1, ack="100ms") == ["The listener on alpha is frozen"]
    cloud_says(watched, 1)


def test_a_supervisor_that_is_merely_terminated_is_no_planned_stop(watched):
    monitor = watched.only().up().team.start("cw", "monitor")
    eventually(lambda: watched.github.of_kind("beacon"))
    assert "already running" in watched.team.cw("monitor", status=1).stderr
    monitor.terminate()
    assert monitor.wait() == 0
    cloud_says(watched, 1)
