import time
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from tests.supervisor import github_shapes
from tests.supervisor.conftest import require
from tests.supervisor.fake_github import HOST_TOKEN, REPO, Failure
from wakebus.supervisor import incidents
from wakebus.supervisor.github_issues import publishing
from wakebus.supervisor.github_issues.tracker import CannotAlert, Marker, Tracker
from wakebus.supervisor.results import Problem, Result, utc_now
from wakebus.supervisor.state import Silence, Span

MARKER = f"{Marker('incident', 'acme', 'waking:a')}\n"


def report(store, *problems, relapse_within=timedelta(hours=1)):
    with store.edit() as state:
        result, now = Result.of(*problems), utc_now()
        incidents.record(
            state, "sweep", result, started=now, now=now, relapse_within=relapse_within
        )


def fail(store, detail="", **options):
    report(store, Problem("waking:a", "Nobody wakes", detail, "cw up"), **options)


def sync(store, repo=REPO, assignees=()):
    with Tracker(repo).explained() as tracker:
        publishing.publish_incidents(tracker, store, "acme", utc_now(), assignees)


def states(github):
    return [issue.state for issue in github.of_kind("incident")]


def writes(github):
    return [request for request in github.requests if request[0] != "GET"]


def test_the_fake_is_held_to_the_published_description(github):
    require(github_shapes.DESCRIPTION.exists(), "GitHub's OpenAPI description")
    shape = github_shapes.issue(github.url, REPO, github.add("title", None, "someone"))
    exchange = "GET", "/repos/{owner}/{repo}/issues/{issue_number}", {}, None, 200
    assert github_shapes.violations(*exchange, shape) == []
    assert github_shapes.violations(*exchange, shape | {"number": "1"}) != []


def test_one_issue_is_opened_edited_closed_and_reopened(github, store):
    fail(store, "first")
    sync(store, assignees=["acme-host"])
    [issue] = github.issues
    assert (issue.title, issue.assignees) == ("[acme] Nobody wakes", ["acme-host"])

    fail(store, "second")
    sync(store)
    assert "second" in issue.body

    report(store)
    sync(store)
    assert (issue.state, issue.state_reason) == ("closed", "completed")

    fail(store)
    sync(store)
    assert states(github) == ["open"]
    assert store.read().incidents[0].issue_url.endswith("/issues/1")


def test_nothing_is_written_while_nothing_changes(github, store):
    fail(store)
    for _ in range(3):
        sync(store)
    assert len(writes(github)) == 1


def test_a_later_incident_gets_its_own_issue_even_if_the_first_was_never_sent(github, store):
    fail(store)
    report(store)
    fail(store, relapse_within=timedelta(0))
    sync(store)
    sync(store)
    assert states(github) == ["closed", "open"]


@pytest.mark.parametrize("list_lags", [False, True])
@pytest.mark.parametrize("push_access", [True, False])
def test_an_issue_stored_before_a_502_is_not_created_again(github, store, list_lags, push_access):
    github.list_lags, github.push_access = list_lags, push_access
    github.add("unrelated", None, "stranger", listed=not list_lags)
    github.lose_answers_to_creates = 1
    fail(store)
    with pytest.raises(CannotAlert, match="502"):
        sync(store)
    sync(store)
    sync(store)
    assert len(writes(github)) == 1
    assert store.read().incidents[0].issue == 2


def test_a_duplicate_that_the_lists_hid_is_closed_for_the_lowest_number(github, store):
    github.add("discussion", None, "stranger", deleted=True)
    github.list_lags, github.lose_answers_to_creates = True, 1
    fail(store)
    with pytest.raises(CannotAlert):
        sync(store)
    sync(store)
    github.catch_up()
    sync(store)
    _, first, second = github.issues
    assert (first.state, second.state, second.state_reason) == ("open", "closed", "duplicate")
    assert store.read().incidents[0].issue == first.number


def test_lost_state_finds_the_issue_on_a_later_page_without_its_label(github, store, caplog):
    github.push_access = False
    fail(store)
    sync(store)
    assert "--author acme-host" in caplog.text
    for number in range(105):
        github.add(f"chore {number}", None, "acme-host", is_pull=number % 2 == 0)
    store.path.unlink()
    fail(store)
    sync(store)
    assert states(github) == ["open"]
    assert store.read().incidents[0].issue == 1


def test_an_issue_from_lost_state_is_closed_once_all_is_well(github, store):
    other_bus = f"{Marker('incident', 'other', 'waking:a')}\n"
    github.add("theirs", other_bus, "acme-host", labels=["wakebus-incident"])
    fail(store)
    sync(store)
    store.path.unlink()
    sync(store)
    assert states(github) == ["open", "open"]
    report(store)
    sync(store)
    assert states(github) == ["open", "closed"]


def test_a_strangers_issue_and_a_pull_request_with_our_marker_are_ignored(github, store):
    github.add("forged", MARKER, "stranger")
    github.add("a fix", MARKER, "acme-host", labels=["wakebus-incident"], is_pull=True)
    fail(store)
    sync(store)
    report(store)
    sync(store)
    assert [(issue.title, issue.state) for issue in github.issues] == [
        ("forged", "open"),
        ("a fix", "open"),
        ("[acme] Nobody wakes", "closed"),
    ]


def test_an_issue_closed_too_soon_is_reopened_except_in_a_silence(github, store):
    fail(store)
    sync(store)
    github.issues[0].state = "closed"
    with store.edit() as state:
        state.silence = Silence(Span(utc_now(), utc_now() + timedelta(hours=1)))
    sync(store)
    assert states(github) == ["closed"]
    with store.edit() as state:
        state.silence = None
    sync(store)
    assert states(github) == ["open"]


def test_a_deleted_issue_is_replaced(github, store):
    fail(store)
    sync(store)
    github.issues[0].deleted = True
    sync(store)
    assert store.read().incidents[0].issue == 2


def test_numbers_from_another_repository_are_not_edited_here(github, store):
    theirs = github.add("someone's work", "text", "stranger")
    fail(store)
    with store.edit() as state:
        state.publishing.repo, state.incidents[0].issue = "acme/old", 1
        publishing.adopt_repo(state, REPO)
    sync(store)
    assert (theirs.body, states(github)) == ("text", ["open"])


def test_a_wrong_assignee_does_not_stop_the_alert(github, store):
    fail(store)
    sync(store, assignees=["left-the-company"])
    assert states(github) == ["open"]


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, lambda: {"Retry-After": "900"}, 900),
        (403, lambda: {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": later(1800)}, 1800),
        (403, dict, 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait_and_is_not_retried(
    github, store, status, headers, wait
):
    began = utc_now()
    github.failure = Failure(status, "You have exceeded a secondary rate limit", headers())
    fail(store)
    with pytest.raises(CannotAlert, match="rate limit") as raised:
        sync(store)
    assert began - timedelta(seconds=1) <= raised.value.until - timedelta(seconds=wait) <= utc_now()
    assert len(github.requests) == 1


def later(seconds):
    return str(int(time.time()) + seconds)


def test_error_text_stays_text(github, store):
    fail(store, f"``` @octocat {MARKER} {HOST_TOKEN} postgresql://u:pw@db/bus\n```\n" * 9000)
    sync(store)
    [issue] = github.issues
    outside_code = [t.content for t in MarkdownIt().parse(issue.body) if t.type != "fence"]
    assert "@octocat" in issue.body
    assert "@" not in "".join(outside_code)
    assert issue.body.count("<!--") == 1
    assert HOST_TOKEN not in issue.body
    assert "postgresql://" not in issue.body


def test_a_renamed_repository_still_gets_its_issues(github, store):
    github.former_name = "acme/before"
    fail(store)
    sync(store, "acme/before")
    assert states(github) == ["open"]
    report(store)
    sync(store, "acme/before")
    assert states(github) == ["closed"]


@pytest.mark.parametrize("status", [403, 422, 500])
def test_githubs_own_message_is_passed_on(github, store, status):
    github.failure = Failure(status, "Repository was archived so is read-only.")
    assert "GitHub says: Repository was archived" in publishing.publish(store, "acme", REPO).note


def test_a_silence_creates_the_beacon_issue_with_its_assignees(watched):
    watched.supervisor["github"]["assignees"] = ["acme-host"]
    watched.up().team.cw("silence", "1h")
    assert [issue.assignees for issue in watched.github.of_kind("beacon")] == [["acme-host"]]
