import os
import subprocess
from datetime import timedelta
from unittest import mock

import pytest

from tests.rfcgate.clone import DAY, HOUR, Clone
from wakebus.supervisor import incidents
from wakebus.supervisor.checks.debt import check_debt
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


def test_debt_says_whether_it_is_overdue_and_whether_there_was_an_outage(repo, store):
    repo.change("Long ago\n\nHotfix: an excuse", ago=2 * DAY)
    with store.edit() as state:
        down, then = (
            Result.of(Problem(DATABASE, "Down", is_outage=True)),
            utc_now() - timedelta(hours=2),
        )
        incidents.record(state, DATABASE, down, started=then, now=then, relapse_within=timedelta())
    repo.change("Fix\n\nHotfix: the database", ago=HOUR)
    old, new = check_debt(store, repo.path).problems
    assert "is overdue" in old.title
    assert "No outage" in old.detail
    assert "An outage was on record then: Down" in new.detail


def test_a_repository_that_cannot_be_read_is_unknown(store, tmp_path):
    assert check_debt(store, tmp_path / "missing").status == "unknown"
