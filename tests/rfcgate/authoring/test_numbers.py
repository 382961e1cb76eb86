import subprocess

from tests.rfcgate.clone import assert_passed, assert_refused


def test_branches_and_worktrees_get_different_numbers(repo, tmp_path):
    repo.git("switch", "-c", "work")
    assert repo.draft() == 2
    repo.commit("Propose")
    repo.git("switch", "main")
    folders = [repo.path, tmp_path / "one", tmp_path / "two"]
    for folder in folders[1:]:
        repo.git("worktree", "add", "--detach", folder)
    command = ["rfcgate", "new", "At once"]
    running = [subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) for folder in folders]
    assert sorted(int(process.communicate()[0][5:9]) for process in running) == [3, 4, 5]


def test_a_clash_between_clones_stops_signing_until_one_is_renumbered(repo, tmp_path):
    other = repo.clone(tmp_path / "other")
    other.must("new", "Mine")
    other.sign(2, "architect")
    other.commit("Propose mine")
    repo.must("new", "Theirs")
    repo.commit("Propose theirs")
    other.git("fetch")
    assert_passed(other.gate("status"), "share a number")
    refusal = other.gate("approve", 2, "--key", other.keys / "founder")
    assert_refused(refusal, "0002-theirs.md (branch origin/main)", "renumber rfcs/0002-mine.md")

    assert_passed(other.gate("renumber", "rfcs/0002-mine.md"), "rfcs/0003-mine.md")
    assert not list(other.path.glob("rfcs/**/0002*"))
    other.commit("Renumber")
    other.sign(3)
    other.git("merge", "--no-edit", "origin/main")
    assert [rfc["state"] for rfc in other.json("status")["rfcs"]] == [
        "approved",
        "draft",
        "approved",
    ]


def test_closing_one_of_two_with_a_number_is_refused(repo):
    repo.write("rfcs/0001-twin.md", repo.read("rfcs/0001-a-change.md") + "Other words\n")
    assert_refused(repo.gate("close", 1), "would close both")
    repo.must("renumber", "rfcs/0001-twin.md")
    assert [rfc["state"] for rfc in repo.json("status")["rfcs"]] == ["approved", "draft"]


def test_an_rfc_that_a_branch_renamed_does_not_clash_with_itself(repo):
    repo.must("new", "Old title")
    repo.commit("Propose")
    repo.git("switch", "-c", "work")
    repo.git("mv", "rfcs/0002-old-title.md", "rfcs/0002-new-title.md")
    repo.sign(2, "architect")
    repo.commit("Rename")
    assert "It is approved" in repo.must("approve", 2, "--key", repo.keys / "founder")
