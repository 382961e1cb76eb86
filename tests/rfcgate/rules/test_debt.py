from datetime import UTC, datetime, timedelta

import pytest

from rfcgate.api import GateError, list_debt
from tests.rfcgate.clone import CORE, DAY, HOUR, assert_passed, assert_refused, dated

HOTFIX = "Restart the loop\n\nHotfix: nothing wakes"
MADE = datetime(2020, 3, 1, 12, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def states(repo, *moments):
    return [list_debt(repo.path, now=moment)[0].state for moment in moments]


def hotfix_at(repo, authored, committed):
    repo.edit()
    dates = {"GIT_AUTHOR_DATE": authored.isoformat(), "GIT_COMMITTER_DATE": committed.isoformat()}
    repo.git("commit", "-am", HOTFIX, env=dates)


def test_the_deadlines_are_24_hours_and_7_days_from_the_earlier_date(repo):
    hotfix_at(repo, MADE, MADE + timedelta(hours=5))
    due = MADE + timedelta(hours=24)
    assert states(repo, due - SECOND, due) == ["open", "overdue"]
    number = repo.draft("--retro", "HEAD")
    repo.commit("Draft the retro-RFC")
    due = MADE + timedelta(days=7)
    assert states(repo, due - SECOND, due) == ["drafted", "overdue"]
    repo.sign(number)
    repo.commit("Approve it")
    assert states(repo, due) == ["settled"]


def test_a_future_date_is_overdue(repo):
    repo.change(HOTFIX, ago=-30 * DAY)
    assert_refused(repo.gate("audit"), "Overdue")


def test_the_log_has_who_when_why_files_deadline_and_retro(repo):
    hotfix_at(repo, MADE, MADE)
    commit = repo.head
    repo.approved("--retro", commit)
    repo.commit("Account for it")
    log = repo.json("log")
    assert log[0].pop("change")
    assert log == [
        {
            "commit": commit,
            "kind": "hotfix",
            "who": "builder <builder@example.com>",
            "when": "2020-03-01T12:00:00Z",
            "subject": "Restart the loop",
            "why": "nothing wakes",
            "files": [CORE],
            "retro_due": "2020-03-02T12:00:00Z",
            "approval_due": "2020-03-08T12:00:00Z",
            "deadline": None,
            "retro_rfc": 2,
            "state": "settled",
            "mend": None,
        }
    ]
    assert_passed(repo.gate("log"), "builder", "nothing wakes", CORE, "2020-03-02 12:00", "RFC 2")


def test_a_hotfix_within_its_deadline_blocks_nothing(repo):
    repo.change(HOTFIX, ago=23 * HOUR)
    repo.edit()
    assert_passed(repo.check("RFC: 1"))
    assert_passed(repo.gate("audit"), "Open")


def test_a_hotfix_that_needs_no_override_is_no_debt(repo):
    repo.change(HOTFIX, "README.md")
    repo.change("hotfix: a typo\n\nRFC: 1")
    assert list_debt(repo.path) == []


def test_a_hotfix_that_only_passes_the_block_is_logged_too(repo):
    repo.change(HOTFIX, ago=2 * DAY)
    repo.change("RFC: 1\nHotfix: in a hurry")
    assert_refused(repo.gate("verify", "HEAD~..HEAD"), "Overdue debt", "rfcgate hotfix --amend")
    assert_passed(repo.hotfix("--amend"))
    assert_passed(repo.gate("verify", "HEAD~..HEAD"))
    assert [debt.why for debt in list_debt(repo.path)] == ["nothing wakes", "in a hurry"]


@pytest.mark.parametrize("line", ["Hotfix:", "Hotfix: <what is down>", 'Revert "Hotfix: outage"'])
def test_a_hotfix_needs_a_reason_of_its_own(repo, line):
    repo.edit()
    assert_refused(repo.check(f"Fix\n\n{line}\n\nMore words"))


def test_settled_debt_stays_settled_after_closure_and_rotation(repo):
    repo.change("Undeclared", ago=10 * DAY)
    number = repo.approved("--retro", "HEAD")
    repo.commit("Account for it")
    repo.must("close", number)
    repo.rotate()
    assert_passed(repo.gate("audit"), "1 settled")


@pytest.mark.parametrize(
    "withdraw", [("git", "rm", "rfcs/0002-a-change.md"), ("rfcgate", "close", "2")]
)
def test_a_withdrawn_draft_buys_no_time(repo, withdraw):
    repo.change(HOTFIX, ago=2 * DAY)
    repo.draft("--retro", "HEAD")
    repo.commit("Draft")
    assert_passed(repo.gate("audit"), "Drafted")
    assert_passed(repo.run(*withdraw))
    repo.commit("Withdraw")
    assert_refused(repo.gate("audit"), "Overdue")


def test_signatures_that_meet_in_a_merge_settle_it(repo):
    repo.change(HOTFIX, ago=10 * DAY)
    number = repo.draft("--retro", "HEAD")
    repo.commit("Draft")
    for name in ("architect", "founder"):
        repo.git("switch", "-c", name, "main")
        repo.sign(number, name)
        repo.commit("Sign")
    assert_refused(repo.gate("audit"))
    repo.git("merge", "--no-edit", "architect")
    assert_passed(repo.gate("audit"), "1 settled")


def test_a_retro_rfc_authorises_no_further_change(repo):
    repo.change(HOTFIX)
    number = repo.approved("--retro", "HEAD")
    repo.edit()
    assert_refused(repo.check(f"RFC: {number}"), "its scope is empty")


def test_verify_blocks_on_the_targets_debt_but_lets_the_retro_through(repo):
    repo.git("branch", "work")
    hotfix = repo.change(HOTFIX, "listener/engines.py", ago=2 * DAY)
    repo.git("switch", "work")
    repo.change("RFC: 1")
    assert_refused(repo.gate("verify", "main..work"), "Overdue debt")
    repo.git("switch", "-c", "retro", "main")
    repo.draft("--retro", hotfix)
    repo.commit("Draft")
    assert_passed(repo.gate("verify", "main..retro"))
    assert_passed(repo.gate("verify", "retro..work"))


def test_work_done_in_good_time_passes_with_the_retro_in_the_same_push(repo):
    base = repo.head
    hotfix = repo.change(HOTFIX, ago=30 * HOUR)
    repo.change("RFC: 1", ago=29 * HOUR)
    assert_refused(repo.gate("verify", f"{base}..HEAD"), "Overdue debt")
    repo.draft("--retro", hotfix)
    repo.commit("Draft")
    assert_passed(repo.gate("verify", f"{base}..HEAD"))


def test_an_absurd_date_is_overdue_and_no_crash(repo):
    repo.edit()
    repo.git("commit", "-am", HOTFIX, env=dict.fromkeys(dated(0), "@99999999999999 +0000"))
    assert_refused(repo.gate("audit"), "Overdue")


def test_the_api_with_no_gate_no_repository_or_no_such_branch(plain, tmp_path):
    assert list_debt(plain.path) == []
    with pytest.raises(GateError, match="not a git repository"):
        list_debt(tmp_path)
    with pytest.raises(GateError, match="not a commit"):
        list_debt(plain.path, "origin/main")
