"""With the local hooks skipped: `verify`, pre-receive through a real push, and `audit`.

Each scenario leaves the target on `main` and returns with the proposed commits on `work`.
"""

import pytest

from tests.rfcgate.clone import CORE, DAY, POLICY, assert_passed, assert_refused, dated, day

CITED = "Change the loop\n\nRFC: 1"


def branch(repo, start="main"):
    repo.git("switch", "-c", "work", start)


def no_verify(repo):
    branch(repo)
    repo.edit()
    repo.git("commit", "--no-verify", "-am", "Change")
    return "cites no RFC"


def amend_drops_the_citation(repo):
    branch(repo)
    repo.change(CITED)
    repo.git("commit", "--amend", "-m", "Change")
    return "cites no RFC"


def edit_hidden_in_a_merge(repo, sides=("side",)):
    for side in sides:
        repo.git("switch", "-c", side, "main")
        repo.change("Unrelated", f"{side}.txt")
    branch(repo)
    repo.git("merge", "--no-ff", "--no-commit", *sides)
    repo.change("Merge them")
    return CORE


def edit_hidden_in_an_octopus(repo):
    return edit_hidden_in_a_merge(repo, ("one", "two"))


def merge_ours(repo):
    repo.change(CITED)
    branch(repo, "main~")
    repo.change("Unrelated", "README.md")
    repo.git("merge", "-s", "ours", "--no-edit", "main")
    return CORE


def stale_branch(repo):
    repo.must("close", 1)
    repo.commit("Close RFC 1")
    branch(repo, "main~")
    repo.change(CITED)
    return "RFC 1 is closed"


def stale_branch_that_merged_main(repo):
    cause = stale_branch(repo)
    repo.git("merge", "--no-edit", "main")
    return cause


def branch_from_before_the_gate(repo):
    branch(repo, "before-gate")
    repo.change("Old work", ago=55 * DAY)
    return "cites no RFC"


def branch_from_before_the_gate_that_merged_main(repo):
    cause = branch_from_before_the_gate(repo)
    repo.git("merge", "--no-edit", "main")
    return cause


def reverted_closure(repo):
    repo.must("close", 1)
    repo.commit("Close RFC 1")
    branch(repo)
    repo.git("revert", "--no-edit", "HEAD")
    repo.change(CITED)
    return "RFC 1 is closed"


def swapped_keys_sign_their_own_retro(repo):
    branch(repo)
    for role, old, new in (
        ("lead-architect", "architect", "intruder"),
        ("co-founder", "founder", "accomplice"),
    ):
        repo.must("enroll", role, "--name", old, "--key", repo.keys / f"{new}.pub", "--replace")
    swap = repo.commit("Swap the keys\n\nHotfix: outage")
    # In a repository with no history, the tool accepts the swapped policy and signs.
    forge = repo.copy(repo.path.parent / "forge")
    forge.git("switch", "--orphan", "forge")
    forge.git("checkout", "work", "--", "rfcs")
    forge.sign(forge.draft("--retro", swap, "--scope", "*"), "intruder", "accomplice")
    for file in forge.path.glob("rfcs/**/0002*"):
        repo.write(file.relative_to(forge.path), file.read_bytes())
    repo.change("Account for it\n\nRFC: 2")
    return "lacks the signature of lead-architect and co-founder"


def backdated_under_an_expired_rfc(repo):
    number = repo.approved("--scope", CORE, "--expires", day(5 * DAY))
    repo.commit("Approve", ago=20 * DAY)
    repo.change("Unrelated", "README.md")
    branch(repo)
    repo.change(f"RFC: {number}", ago=10 * DAY)
    return "expired"


def edit_under_the_old_name_of_a_moved_file(repo):
    repo.write("lib/wake.py", repo.read(CORE))
    repo.commit("Add a library")
    repo.git("mv", "lib/wake.py", "listener/wake.py")
    repo.commit(f"Move it\n\nRFC: {repo.approved('--scope', '/listener/')}")
    branch(repo, "main~")
    repo.change("Edit the library", "lib/wake.py")
    return "listener/wake.py"


def land(repo, ago=0):
    repo.git("switch", "main")
    repo.git("merge", "--no-edit", "work", env=dated(ago))


@pytest.mark.parametrize(
    "scenario",
    [
        no_verify,
        amend_drops_the_citation,
        edit_hidden_in_a_merge,
        edit_hidden_in_an_octopus,
        merge_ours,
        stale_branch,
        stale_branch_that_merged_main,
        branch_from_before_the_gate,
        branch_from_before_the_gate_that_merged_main,
        reverted_closure,
        swapped_keys_sign_their_own_retro,
        backdated_under_an_expired_rfc,
        edit_under_the_old_name_of_a_moved_file,
    ],
)
def test_is_caught_in_all_three_places(repo, tmp_path, scenario):
    cause = scenario(repo)
    server = repo.serve(tmp_path / "server.git")
    server.git("symbolic-ref", "HEAD", "refs/heads/main")
    assert_passed(repo.gate("audit", "main"))

    assert_refused(repo.gate("verify", "main..work"), cause)
    land(repo)
    assert_refused(repo.push(), cause, "the push to main is refused")
    assert server.head != repo.head
    assert_refused(repo.gate("audit"), cause, "unauthorised")


def unrelated_work(repo):
    branch(repo, "before-gate")
    repo.change("Unrelated", "README.md")


def approved_and_merged(repo):
    repo.write(CORE, "first\n" + repo.read(CORE))
    repo.commit(CITED)
    branch(repo, "main~")
    repo.change(CITED)


def approved_and_rebased(repo):
    approved_and_merged(repo)
    repo.git("rebase", "main")


def approved_and_caught_up(repo):
    approved_and_merged(repo)
    repo.git("merge", "-m", "Catch up", "main")


def conflict_resolved_under_the_rfc(repo):
    repo.change(CITED)
    branch(repo, "main~")
    repo.write(CORE, repo.read(CORE) + "other\n")
    repo.commit(CITED)
    assert repo.run("git", "merge", "main").status == 1
    repo.write(CORE, "resolved\n")
    repo.commit("Merge branch 'main' into work\n\nRFC: 1")


def approved_in_an_octopus(repo):
    for side, path in ("one", CORE), ("two", "README.md"):
        repo.git("switch", "-c", side, "main")
        repo.change(CITED, path)
    branch(repo)
    repo.git("merge", "--no-ff", "--no-edit", "one", "two")


def approved_across_a_protected_rename(repo):
    repo.git("mv", CORE, "listener/main.py")
    repo.commit(f"RFC: {repo.approved('--scope', '/listener/')}")
    branch(repo, "main~")
    repo.change(CITED)


def work_on_both_sides_of_a_rotation(repo):
    branch(repo)
    repo.change(CITED)
    repo.rotate()
    repo.sign(1, "spare")
    repo.change(CITED)


def work_after_a_commit_dated_in_the_future(repo):
    repo.change("Wrong clock", "README.md", ago=-9000 * DAY)
    branch(repo)
    repo.change(CITED)


@pytest.mark.parametrize(
    "scenario",
    [
        unrelated_work,
        approved_and_merged,
        approved_and_rebased,
        approved_and_caught_up,
        conflict_resolved_under_the_rfc,
        approved_in_an_octopus,
        approved_across_a_protected_rename,
        work_on_both_sides_of_a_rotation,
        work_after_a_commit_dated_in_the_future,
    ],
)
def test_is_never_refused(repo, tmp_path, scenario):
    scenario(repo)
    server = repo.serve(tmp_path / "server.git")
    server.git("symbolic-ref", "HEAD", "refs/heads/main")

    assert_passed(repo.gate("verify", "main..work"))
    land(repo)
    assert_passed(repo.push())
    assert server.head == repo.head
    assert_passed(repo.gate("audit"))
    assert repo.json("log") == []


def test_verify_refuses_a_fast_forward_that_would_put_landed_work_in_the_wrong(repo):
    repo.change(CITED)
    branch(repo, "main~")
    repo.must("close", 1)
    repo.commit("Close RFC 1")
    repo.git("merge", "-m", "Catch up", "main")
    assert_refused(repo.gate("verify", "main..work"), "git rebase")
    repo.git("rebase", "main")
    assert_passed(repo.gate("verify", "main..work"))


def test_verify_prints_the_command_for_the_missing_signer(repo):
    number = repo.sign(repo.draft("--scope", CORE), "founder")
    repo.change(f"RFC: {number}")
    expected = f"architect (lead-architect) runs: rfcgate approve {number}"
    assert_refused(repo.gate("verify", "HEAD~..HEAD"), expected)
    assert repo.json("verify", "HEAD~..HEAD")["commits"][0]["uncovered"] == [CORE]


@pytest.mark.parametrize("command", [("verify", "HEAD~..HEAD"), ("audit",), ("log",), ("doctor",)])
def test_a_shallow_clone_is_refused_with_the_mend(repo, tmp_path, command):
    shallow = repo.clone(tmp_path / "shallow", "--depth=1")
    assert_refused(shallow.gate(*command), "git fetch --unshallow")


def test_a_replace_ref_hides_nothing(repo):
    cited = repo.change(CITED)
    repo.git("commit", "--amend", "-m", "Change")
    repo.git("replace", "HEAD", cited)
    assert_refused(repo.gate("audit"), CORE)


def test_a_clones_own_settings_hide_nothing(repo):
    repo.change("Change")
    for name, value in {
        "log.diffMerges": "off",
        "diff.relative": "true",
        "color.ui": "always",
        "format.pretty": "oneline",
        "log.showSignature": "true",
        "log.decorate": "full",
    }.items():
        repo.git("config", name, value)
    repo.path /= "rfcs"
    assert_refused(repo.gate("verify", "HEAD~..HEAD"), CORE)


def test_a_branch_cannot_bring_its_own_trust(repo):
    branch(repo, "before-gate")
    repo.must("init", "--protect", "/nothing")
    repo.enroll("lead-architect", "intruder")
    repo.enroll("co-founder", "accomplice")
    repo.commit("Arm it my way")
    repo.git("merge", "-s", "ours", "-m", "Catch up", "main")
    assert_refused(repo.gate("verify", "main..work"), POLICY)
