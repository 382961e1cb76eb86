"""What is particular to a server: new branches, first pushes, forced pushes and deletions."""

import pytest

from tests.rfcgate.clone import CORE, DAY, assert_passed, assert_refused, day


@pytest.fixture
def server(repo, tmp_path):
    return repo.serve(tmp_path / "server.git")


def test_every_branch_of_a_push_is_judged(repo, server):
    repo.git("branch", "good")
    repo.git("switch", "-c", "bad")
    repo.change("Change")
    assert_refused(repo.push("good", "bad"), "the push to bad is refused")
    assert_passed(repo.push("good"))


def test_a_commit_that_the_server_holds_already_is_judged_again_for_main(repo, server):
    server.git("config", "rfcgate.branch", "release/*")
    repo.change("Change")
    assert_passed(repo.push("HEAD:refs/heads/scratch", "HEAD:refs/tags/scratch-tag"))
    assert_refused(repo.push("HEAD:refs/heads/release/1"))
    assert_refused(repo.push())


def test_a_side_branch_takes_more_work_after_its_old_rfc_is_closed(repo, server):
    repo.git("switch", "-c", "release")
    repo.change("RFC: 1", ago=3 * DAY)
    assert_passed(repo.push("release"))
    repo.git("switch", "main")
    repo.must("close", 1)
    repo.commit("Close RFC 1")
    assert_passed(repo.push())
    repo.git("switch", "release")
    repo.change(f"RFC: {repo.approved('--scope', CORE)}")
    assert_passed(repo.push("release"))


def test_a_first_push_judges_each_commit_in_its_own_time(repo, server):
    server.git("update-ref", "-d", "refs/heads/main")
    repo.change(f"RFC: {repo.approved('--scope', CORE, '--expires', day(5 * DAY))}", ago=9 * DAY)
    repo.rotate()
    repo.change("Change")
    assert_refused(repo.push(), "without authority")
    assert_passed(repo.push("HEAD~:refs/heads/main"))


def test_a_forced_push_cannot_erase_the_record(repo, server):
    repo.change("Fix\n\nHotfix: outage")
    repo.change("Unrelated", "README.md")
    assert_passed(repo.push(), "Deadline")
    assert_passed(repo.push("+HEAD~:main"))
    assert_refused(repo.push("+HEAD~2:main"), "would drop")
    assert_refused(repo.push(":main"), "would drop")
