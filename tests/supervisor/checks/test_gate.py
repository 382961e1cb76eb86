import json
import os
import subprocess
from datetime import timedelta
from unittest import mock

import pytest

from rfcgate import api
from tests.harness.team import eventually
from tests.rfcgate.clone import DAY, HOUR, Clone
from tests.supervisor.watched import ECHO
from wakebus.home.location import load_config
from wakebus.supervisor import incidents
from wakebus.supervisor.checks.gate.watch import Watch
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import DATABASE, Problem, Result, utc_now
from wakebus.supervisor.text import moment


@pytest.fixture
def repo(watched, short_tmp):
    """A real repository under an armed gate."""
    with mock.patch.dict(os.environ, watched.team.env, clear=True):
        for name in ("architect", "founder"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", short_tmp / name]
            subprocess.run(command, check=True)
        clone = Clone(short_tmp / "app", short_tmp)
        clone.edit()
        clone.git("init")
        clone.git("config", "user.name", "builder")
        clone.git("config", "user.email", "builder@example.com")
        clone.must("init", "--protect", "/listener/")
        clone.arm()
        clone.commit("Arm the gate", ago=9 * DAY)
        yield clone


@pytest.fixture
def context(watched, repo):
    watched.seats["builder"] = ECHO | {"dir": str(repo.path)}
    watched.only().write()
    return Context(*load_config(watched.team.config))


def keys(watch):
    result = watch.look()
    assert result.status != "unknown", result.note
    return [problem.key for problem in result.problems]


def settle(repo, commit):
    repo.approved("--retro", commit)
    repo.commit("Approve the retro-RFC")


def test_a_hotfix_is_an_issue_until_its_retro_rfc_is_approved(watched, repo):
    watched.supervisor["repos"] = [str(repo.path)]
    assert watched.only().up().cycle(0) == []

    commit = repo.change("Fix\n\nHotfix: nothing wakes, says @octocat")
    [title] = watched.cycle(1)
    [debt], [issue] = watched.view().debt, watched.github.of_kind("incident")
    assert title == f"Hotfix {commit[:12]} in app needs a retro-RFC by {moment(debt.deadline)}"
    assert timedelta(hours=23) < debt.deadline - utc_now() <= timedelta(hours=24)
    assert "No outage was on record" in issue.body

    number = repo.draft("--retro", commit)
    repo.commit("Draft the retro-RFC")
    watched.cycle(1)
    assert "needs its retro-RFC approved" in issue.title
    owed, unsigned = watched.team.json("status")["needs_you"]
    assert (owed["kind"], owed["url"]) == ("debt", watched.view().incidents[0].issue_url)
    assert unsigned["text"] == f"RFC {number} in app waits for lead-architect, co-founder: A change"
    assert unsigned["action"] == f"cd {repo.path} && rfcgate approve {number}"

    repo.sign(number)
    repo.commit("Approve it")
    assert (watched.cycle(0), watched.view().debt) == ([], [])
    assert [state for _, state in watched.issues()] == ["closed"]
    assert watched.team.json("status")["needs_you"] == []


def test_debt_says_whether_it_is_overdue_and_whether_there_was_an_outage(repo, context):
    repo.change("Long ago\n\nHotfix: an excuse", ago=2 * DAY)
    with context.store.edit() as state:
        down, then = (
            Result.of(Problem(DATABASE, "Down", is_outage=True)),
            utc_now() - timedelta(hours=2),
        )
        incidents.record(state, DATABASE, down, started=then, now=then, relapse_within=timedelta())
    repo.change("Fix\n\nHotfix: the database", ago=HOUR)
    old, new = Watch(context, repo.path).look().problems
    assert "is overdue" in old.title
    assert "No outage" in old.detail
    assert "An outage was on record then: Down" in new.detail


def test_a_repository_that_cannot_be_read_is_unknown(context, tmp_path):
    assert Watch(context, tmp_path / "missing").look().status == "unknown"


def test_a_hotfix_that_is_only_fetched_pages_with_no_setting(watched, repo, short_tmp):
    mine = repo.clone(short_tmp / "mine")
    watched.seats["builder"] = ECHO | {"dir": str(mine.path / "listener")}
    watched.supervisor["sweep"] = {"every": "500ms"}
    watched.only().up().team.start("cw", "monitor")
    eventually(lambda: f"debt:{mine.path}" in [check.name for check in watched.view().checks])
    commit = repo.change("Fix\n\nHotfix: nothing wakes")
    mine.git("fetch")
    [page] = eventually(watched.pages)
    assert f"Hotfix {commit[:12]} in mine needs a retro-RFC" in page


def test_a_hotfix_in_a_standbys_clone_pages_through_the_leader(watched, beta, repo):
    watched.supervisor["sweep"] = {"every": "500ms"}
    beta.seats["builder"] = ECHO | {"dir": str(repo.path)}
    watched.only().up(), beta.up()
    watched.team.start("cw", "monitor")
    eventually(lambda: "clones:alpha" in [check.name for check in watched.view().checks])
    commit = repo.change("Fix\n\nHotfix: nothing wakes")
    beta.team.cw("monitor", "--once", status=None)
    [page] = eventually(watched.pages)
    assert f"Hotfix {commit[:12]} in app needs a retro-RFC" in page
    assert beta.view().standing_by_for == "alpha"

    settle(repo, commit)
    beta.team.cw("monitor", "--once", "--all", status=None)
    eventually(lambda: not watched.view().incidents)


def test_a_hotfix_outlasts_a_takeover_by_a_host_with_no_clone(watched, beta, repo, short_tmp):
    watched.supervisor["repos"] = [str(repo.path)]
    commit = repo.change("Fix\n\nHotfix: nothing wakes")
    watched.only().up(), beta.up()
    [title] = watched.cycle(1)
    beta.cycle(1)
    watched.team.cw("down")
    repo.path = repo.path.rename(short_tmp / "betas")  # The two hosts share a disk here.
    watched.team.sql("UPDATE wakebus.supervision SET leads_until = '-infinity'")
    assert (beta.cycle(1), beta.last["standing_by_for"]) == ([title], None)
    assert [state for _, state in beta.issues()] == ["open"]

    settle(repo, commit)
    beta.supervisor["repos"] = [str(repo.path)]
    assert beta.cycle(0) == []


def test_only_settlement_ends_a_hotfix(repo, context):
    watch, before = Watch(context, repo.path), repo.head
    commit = repo.change("Fix\n\nHotfix: nothing wakes")
    incident = [f"hotfix:{commit}"]
    assert keys(watch) == incident
    branch = repo.git("branch", "--show-current")
    repo.git("checkout", "-b", "older", before)
    assert keys(watch) == incident
    repo.git("checkout", branch)
    repo.git("reset", "--hard", before)
    assert keys(watch) == keys(Watch(context, repo.path)) == incident
    repo.change("Notes", path="notes.txt")
    repo.git("cherry-pick", commit)
    assert keys(watch) == incident
    settle(repo, repo.head)
    assert keys(watch) == []


def test_a_hotfix_that_has_left_every_branch_can_be_settled(repo, context):
    watch, commit = Watch(context, repo.path), repo.change("Fix\n\nHotfix: nothing wakes")
    keys(watch)
    repo.git("reset", "--hard", "HEAD~")
    assert keys(watch) == [f"hotfix:{commit}"]
    settle(repo, commit)
    assert keys(watch) == []


def test_a_clone_that_is_behind_does_not_keep_a_settled_hotfix_open(repo, context, short_tmp):
    commit = repo.change("Fix\n\nHotfix: nothing wakes")
    watches = [Watch(context, it.path) for it in (repo, repo.clone(short_tmp / "other"))]
    assert [keys(watch) for watch in watches] == [[f"hotfix:{commit}"]] * 2
    settle(repo, commit)
    assert [keys(watch) for watch in watches] == [[], []]


def test_a_repository_that_has_not_changed_is_not_read_again(repo, context, monkeypatch):
    monkeypatch.setattr("wakebus.supervisor.checks.gate.watch.READ_AGAIN_SECONDS", 10**12)
    watch = Watch(context, repo.path)
    assert keys(watch) == []
    monkeypatch.delattr(api, "default_branches")
    assert keys(watch) == []


def test_a_pattern_that_matches_no_file_is_an_incident(repo, context):
    watch = Watch(context, repo.path)
    number = repo.approved("--scope", "/listener/")
    repo.commit("Approve the move")
    repo.git("mv", "listener", "lib")
    assert keys(watch) == []
    repo.commit(f"Move it\n\nRFC: {number}")
    [problem] = watch.look().problems
    assert problem.title == "A protected pattern in app matches no file: /listener/"


def test_a_displaced_hook_is_an_incident_and_is_not_run(repo, context):
    watch = Watch(context, repo.path)
    repo.must("install")
    assert keys(watch) == []
    repo.script(".git/hooks/commit-msg", "touch .git/ran")
    [problem] = watch.look().problems
    assert (
        problem.title == "In app on alpha, the gate's hook was replaced or disabled at commit-msg"
    )
    assert problem.fix.endswith("rfcgate install")
    assert not (repo.path / ".git/ran").exists()
    repo.must("install")
    assert keys(watch) == []


@pytest.mark.parametrize("decision", ["approved", "declined"])
def test_an_rfc_needs_you_and_its_decision_wakes_its_author_once(watched, repo, context, decision):
    def needs():
        found = json.loads(team.cw("status", "--json", status=None).stdout)["needs_you"]
        return [need["text"] for need in found if need["kind"] == "signature"]

    def told():
        query = "SELECT body FROM wakebus.agent_org_handoff WHERE (recipient, kind) = (%s, %s)"
        return [body for (body,) in team.sql(query, "builder", "approval")]

    team = watched.up().team
    with mock.patch.dict(os.environ, CW_SEAT="builder"):
        number = repo.draft("--scope", "/listener/")
    repo.commit("Propose it")
    repo.sign(number, "architect")
    assert (watched.cycle(0), told()) == ([], [])
    assert needs() == [f"RFC {number} in app waits for co-founder: A change"]

    if decision == "approved":
        repo.sign(number, "founder")
    else:
        repo.must("decline", number, "Too risky", "--key", repo.keys / "founder")
    keys(Watch(context, repo.path))
    repo.commit("Decide")
    keys(Watch(context, repo.path))
    [text] = told()
    assert text.startswith(f"Your RFC {number} in app")
    assert f"was {decision}" in text
    assert needs() == []
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.wake WHERE seat = 'builder'"))


def test_a_decision_from_before_the_bus_wakes_nobody(watched, repo, context):
    with mock.patch.dict(os.environ, CW_SEAT="builder"):
        number = repo.draft("--scope", "/listener/")
    repo.sign(number)
    repo.commit("Approve it", ago=DAY)
    team = watched.up().team
    assert keys(Watch(context, repo.path)) == []
    assert team.sql("SELECT 1 FROM wakebus.agent_org_handoff WHERE recipient = 'builder'") == []
