"""Amends, fixups, reverts, rebases and merges, with the hooks installed. `verify` must agree."""

import pytest

from tests.rfcgate.clone import CORE, DAY, HOUR, assert_passed, assert_refused, dated

CITED = "Change the loop\n\nRFC: 1"
HOTFIX = "Restart the loop\n\nHotfix: nothing wakes"


def typing(text):
    """An editor in which the user adds this below the subject."""
    return {"GIT_EDITOR": f"sed -i.bak -e '1s/$/\\n\\n{text}/'"}


def assert_verified(repo, base):
    assert_passed(repo.gate("verify", f"{base}..HEAD"))
    assert repo.git("status", "--porcelain") == ""


def test_an_amend_is_judged_as_the_whole_commit(hooked):
    base = hooked.head
    hooked.edit("README.md")
    cited = hooked.change(CITED, ago=HOUR)
    refusal = hooked.run("git", "commit", "--amend", "-m", "Reworded")
    assert_refused(refusal, "cites no RFC", "git commit --amend -m Reworded", status=128)
    assert hooked.head == cited

    hooked.git("checkout", base, "--", CORE)
    assert_passed(hooked.run("git", "commit", "--amend", "-m", "Only the readme"))
    assert_verified(hooked, base)


def test_a_fixup_cites_what_its_target_cites(hooked):
    base = hooked.head
    target = hooked.change(CITED)
    hooked.edit()
    assert_passed(hooked.run("git", "commit", "-a", "--fixup", target))
    assert_verified(hooked, base)
    squashing = ("git", "rebase", "-i", "--autosquash", base)
    assert_passed(hooked.run(*squashing, env={"GIT_SEQUENCE_EDITOR": "true"}))
    assert hooked.git("log", "--format=%B", f"{base}..") == CITED


def test_a_revert_can_be_cited_in_the_editor_or_continued_or_aborted(hooked):
    change = hooked.change(CITED)
    reverting = ("git", "revert", "-e", change)
    for way_out in ("--abort", "--continue"):
        refusal = hooked.run(*reverting, env={"GIT_EDITOR": "true"})
        assert (refusal.status != 0, hooked.head) == (True, change)
        assert "git revert --abort" in refusal.text
        if way_out == "--continue":
            hooked.write(".git/MERGE_MSG", "Revert it\n\nRFC: 1\n")
        assert_passed(hooked.run("git", "revert", way_out))
        assert_verified(hooked, change)
    hooked.git("reset", "--hard", change)
    assert_passed(hooked.run(*reverting, env=typing("RFC: 1")), "Approved by RFC 1")


def test_a_refused_rebase_can_be_aborted_or_reworded_or_continued(hooked):
    hooked.git("switch", "-c", "work", "before-gate")
    old = hooked.change("Old work", ago=55 * DAY)
    assert_refused(hooked.run("git", "rebase", "main"), "cites no RFC", "git rebase --abort")
    assert_passed(hooked.run("git", "rebase", "--abort"))
    assert hooked.head == old

    rewording = {"GIT_SEQUENCE_EDITOR": "sed -i.bak -e s/^pick/reword/", **typing("RFC: 1")}
    assert_passed(hooked.run("git", "rebase", "-i", "main", env=rewording))
    assert_verified(hooked, "main")

    hooked.git("reset", "--hard", old)
    assert_passed(hooked.follow(hooked.run("git", "rebase", "main"), "git commit"))
    assert_passed(hooked.run("git", "rebase", "--continue"))
    assert_verified(hooked, "main")


def test_a_mailed_patch_is_judged(hooked, tmp_path):
    hooked.change("Change")
    patch = hooked.git("format-patch", "-1", "-o", tmp_path)
    hooked.git("reset", "--hard", "HEAD~")
    assert_refused(hooked.run("git", "am", patch), "cites no RFC")
    assert_passed(hooked.run("git", "am", "--abort"))


def test_a_branch_from_before_arming_is_refused_as_by_verify_and_its_clock_starts_on_landing(
    hooked,
):
    hooked.git("switch", "-c", "old", "before-gate")
    old = hooked.change("Old work", ago=55 * DAY)
    hooked.git("switch", "main")
    assert_refused(hooked.run("git", "merge", "--no-edit", "old"), old[:12], "cites no RFC")
    assert_passed(hooked.run("git", "merge", "--abort"))
    assert_refused(hooked.gate("verify", "main..old"), old[:12], "cites no RFC")

    hooked.git("merge", "--no-edit", "old")
    assert [debt["state"] for debt in hooked.json("log")] == ["open"]


def test_merging_main_under_any_subject_does_not_judge_its_commits_again(hooked):
    hooked.git("branch", "work")
    hooked.change("Undeclared", ago=9 * DAY)
    hooked.git("switch", "work")
    hooked.change("Unrelated", "README.md")
    assert_passed(hooked.run("git", "merge", "-m", "Sync", "main"))


@pytest.mark.parametrize("hand_written", [False, True])
def test_settlement_follows_a_cherry_pick(hooked, hand_written):
    hooked.git("branch", "release")
    hotfix = hooked.change(HOTFIX, ago=3 * DAY)
    number = hooked.draft("--retro", hotfix)
    if hand_written:
        hooked.replace("rfcs/0002-a-change.md", "retro_changes", "notes")
    hooked.sign(number)
    retro = hooked.commit("Account for it", ago=3 * DAY)
    hooked.git("switch", "release")
    base = hooked.change("Unrelated", "README.md")
    assert_passed(hooked.run("git", "cherry-pick", hotfix))
    assert [debt["state"] for debt in hooked.json("log")] == ["overdue"]
    assert_passed(hooked.run("git", "cherry-pick", retro))
    assert_verified(hooked, base)
    hooked.git("merge", "--no-edit", "main")
    assert_passed(hooked.gate("audit"), "0 owed")


def test_settlement_follows_a_rebase_to_a_clone_that_never_saw_the_original(hooked, tmp_path):
    hooked.git("switch", "-c", "work")
    first = hooked.change(HOTFIX, ago=3 * DAY)
    hooked.change(CITED, ago=3 * DAY)
    hooked.change(HOTFIX, ago=3 * DAY)
    hooked.approved("--retro", first, "--retro", "HEAD")
    hooked.commit("Account for them", ago=3 * DAY)
    hooked.git("switch", "main")
    hooked.write(CORE, "first\n" + hooked.read(CORE))
    hooked.commit(CITED)
    assert_passed(hooked.run("git", "rebase", "main", "work"))

    other = hooked.clone(tmp_path / "other")
    assert_verified(other, "origin/main")
    assert_passed(other.gate("audit"), "2 settled")


def test_a_settled_hotfix_that_conflicts_is_new_debt_and_the_rebase_says_how_to_go_on(hooked):
    hooked.git("switch", "-c", "work")
    hotfix = hooked.change(HOTFIX, ago=3 * DAY)
    hooked.approved("--retro", hotfix)
    hooked.commit("Account for it", ago=3 * DAY)
    hooked.write(CORE, "first\n" + hooked.read(CORE))
    hooked.commit(CITED)
    hooked.git("switch", "main")
    hooked.write(CORE, hooked.read(CORE) + "theirs\n")
    hooked.commit(CITED)
    assert hooked.run("git", "rebase", "main", "work").status == 1
    hooked.git("checkout", "main", "--", CORE)
    hooked.edit()
    hooked.git("add", CORE)

    going_on = ("git", "rebase", "--continue")
    refusal = hooked.run(*going_on, env={"GIT_EDITOR": "true"})
    assert_refused(refusal, f"is not that of {hotfix[:12]}", "If a conflict changed its diff")
    for command in ('rfcgate new "Retro', "git add"):
        assert_passed(hooked.follow(refusal, command))
    assert_passed(hooked.run(*going_on, env={"GIT_EDITOR": "true"}))
    assert [debt["state"] for debt in hooked.json("log")] == ["drafted"]


def test_making_a_settled_change_again_is_new_debt(repo):
    hotfix = repo.change(HOTFIX)
    repo.approved("--retro", hotfix)
    repo.git("checkout", "HEAD~", "--", CORE)
    repo.commit("Take it out\n\nRFC: 1")
    repo.git("cherry-pick", hotfix, env=dated(0))
    assert [debt["state"] for debt in repo.json("log")] == ["open", "settled"]


@pytest.mark.parametrize(
    ("options", "body"),
    [(["-a"], "It's $why,\non two lines."), ([CORE], "Why")],
    ids=["all", "path"],
)
def test_the_suggested_command_keeps_the_files_and_the_message(hooked, options, body):
    hooked.edit()
    hooked.edit("README.md")
    refusal = hooked.run("git", "commit", "-m", "Change", "-m", body, *options)
    assert_passed(hooked.follow(refusal, "git commit"))
    assert hooked.git("log", "-1", "--format=%B") == f"Change\n\n{body}\n\nRFC: 1"
    assert hooked.git("status", "--porcelain") == ("" if options == ["-a"] else "M README.md")


def test_a_refusal_after_a_conflict_leaves_the_rebase_to_be_continued(hooked):
    hooked.git("switch", "-c", "work")
    hooked.write(CORE, "mine\n")
    hooked.commit("Uncited")
    hooked.git("switch", "main")
    hooked.change(CITED)
    assert hooked.run("git", "rebase", "main", "work").status == 1
    hooked.write(CORE, "resolved\n")
    hooked.git("add", CORE)
    refusal = hooked.run("git", "rebase", "--continue", env={"GIT_EDITOR": "true"})
    assert_refused(refusal, "cites no RFC")
    assert_passed(hooked.run("git", "rebase", "--continue", env=typing("RFC: 1")))
    assert_verified(hooked, "main")
