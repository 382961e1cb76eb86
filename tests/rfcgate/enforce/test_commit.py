"""The hooks, through real `git commit`."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.rfcgate.clone import (
    CORE,
    DAY,
    HOUR,
    POLICY,
    Clone,
    assert_passed,
    assert_refused,
    dated,
    day,
)

CITED = "Change the loop\n\nRFC: 1"
RFC = "rfcs/0001-a-change.md"
FOUNDERS = "rfcs/signatures/0001.co-founder.sig"


def no_citation(repo):
    return "Change the loop", "cites no RFC"


def one_signature(repo):
    (repo.path / FOUNDERS).unlink()
    return CITED, "founder (co-founder) runs: rfcgate approve 1"


def one_key_in_both_roles(repo):
    shutil.copy(repo.path / "rfcs/signatures/0001.lead-architect.sig", repo.path / FOUNDERS)
    return CITED, "lacks the signature of co-founder"


def edited_after_signing(repo):
    repo.edit(RFC)
    return CITED, "edited after signing"


def approval_as_a_field(repo):
    repo.write(
        "rfcs/0002-mine.md",
        "---\ntitle: Mine\nscope: ['*']\nexpires: 2999-01-01\napproved: true\n---\n",
    )
    return "RFC: 2", "lacks the signature of lead-architect and co-founder"


def signatures_of_another_rfc(repo):
    for file in [repo.path / RFC, *repo.path.glob("rfcs/signatures/*")]:
        shutil.copy(file, file.with_name(file.name.replace("0001", "0002")))
    return "RFC: 2", "from another RFC"


def signatures_of_another_project(repo):
    other = Clone(repo.path.parent / "elsewhere" / repo.path.name, repo.keys)
    other.write(RFC, repo.read(RFC))
    other.git("init")
    other.must("init", "--protect", "/listener/")
    other.arm()
    other.sign(1)
    shutil.copytree(
        other.path / "rfcs/signatures", repo.path / "rfcs/signatures", dirs_exist_ok=True
    )
    return CITED, "role or project"


def out_of_scope(repo):
    repo.edit("listener/engines.py")
    return CITED, "RFC 1 does not cover listener/engines.py"


def expired(repo):
    return f"RFC: {repo.approved('--scope', CORE, '--expires', day(2 * DAY))}", "RFC 2 expired"


def closed(repo):
    repo.must("close", 1)
    repo.commit("Close RFC 1")
    return CITED, "RFC 1 is closed"


def deletion(repo):
    repo.git("rm", "listener/engines.py")
    return CITED, "listener/engines.py"


def rename_out(repo):
    repo.git("mv", "listener/engines.py", "engines.py")
    return CITED, "listener/engines.py"


def policy_in_the_same_commit(repo):
    repo.replace(POLICY, "- /listener/\n", "")
    return "Unprotect it", f"{CORE}\n    {POLICY}"


def hotfix_of_the_policy(repo):
    repo.replace(POLICY, "- /listener/\n", "")
    return "Unprotect it\n\nHotfix: outage", f"A hotfix cannot change the gate: {POLICY}"


@pytest.mark.parametrize(
    "arrange",
    [
        no_citation,
        one_signature,
        one_key_in_both_roles,
        edited_after_signing,
        approval_as_a_field,
        signatures_of_another_rfc,
        signatures_of_another_project,
        out_of_scope,
        expired,
        closed,
        deletion,
        rename_out,
        policy_in_the_same_commit,
        hotfix_of_the_policy,
    ],
)
def test_is_refused_with_the_cause(hooked, arrange):
    message, cause = arrange(hooked)
    before = hooked.head
    hooked.edit()
    assert_refused(hooked.hooked_commit(message), cause)
    assert hooked.head == before


def test_unrelated_and_approved_work_pass(hooked):
    hooked.edit("README.md")
    hooked.write("rfcs/0002-broken.md", "---\nscope: [\n")
    assert_passed(hooked.hooked_commit("Unrelated"))
    hooked.edit()
    assert_passed(hooked.run("git", "commit", "--all", "-m", CITED), "Approved by RFC 1")


def test_no_verify_does_not_skip_it(hooked):
    hooked.edit()
    assert_refused(hooked.run("git", "commit", "--no-verify", "-m", "Again", CORE), CORE)


@pytest.mark.parametrize("editing", ["--no-edit", "--edit"])
def test_a_clean_revert_needs_its_own_citation(hooked, editing):
    change = hooked.change(CITED)
    reverting = hooked.run("git", "revert", editing, "HEAD", env={"GIT_EDITOR": "true"})
    assert reverting.status != 0
    assert "cites no RFC" in reverting.text
    assert hooked.head == change
    assert_passed(hooked.hooked_commit("Revert it\n\nRFC: 1"))


def test_a_message_written_in_the_editor_counts_but_the_diff_below_it_does_not(hooked):
    hooked.write(CORE, "RFC: 1\n")
    hooked.commit(CITED)
    hooked.edit()

    def commit_typing(line):
        editor = f'f() {{ (printf \'{line}\'; cat "$1") > typed && mv typed "$1"; }}; f'
        return hooked.run("git", "commit", "--all", "--verbose", env={"GIT_EDITOR": editor})

    assert_refused(commit_typing(r"Subject\n"), "cites no RFC")
    assert_passed(commit_typing(r"Subject\n\nRFC: 1\n"))


def test_pulling_approved_work_passes_even_after_its_rfc_has_ended(hooked, tmp_path):
    theirs = hooked.clone(tmp_path / "theirs")
    number = theirs.approved("--scope", CORE, "--expires", day(5 * DAY))
    theirs.change(f"RFC: {number}", ago=10 * DAY)
    theirs.change(CITED, ago=9 * DAY)
    server = theirs.clone(tmp_path / "mirror")
    server.git("remote", "remove", "origin")
    server.serve(tmp_path / "server.git")
    hooked.git("remote", "add", "origin", tmp_path / "server.git")
    hooked.must("close", 1)
    hooked.commit("Close RFC 1")

    assert_passed(hooked.run("git", "pull", "--no-edit", "origin", "main"))
    assert len(hooked.git("rev-parse", "HEAD^@").split()) == 2
    assert_passed(hooked.push())
    assert_passed(hooked.gate("audit"))


def test_rebasing_and_squashing_approved_work_pass(hooked):
    hooked.git("switch", "-c", "work")
    hooked.change(CITED)
    hooked.git("switch", "main")
    base = hooked.change("Unrelated", "README.md")
    assert_passed(hooked.run("git", "rebase", "main", "work"))
    hooked.must("close", 1)
    hooked.commit("Close RFC 1")
    hooked.git("switch", "main")
    hooked.git("merge", "--squash", "work")
    assert_passed(hooked.run("git", "commit", "--no-edit"), "Approved by RFC 1")
    assert_passed(hooked.gate("verify", f"{base}..HEAD"))


def test_a_merge_answers_for_an_edit_hidden_in_it(hooked):
    hooked.git("switch", "-c", "work")
    hooked.change(CITED)
    hooked.git("switch", "main")
    hooked.git("merge", "--no-ff", "--no-commit", "work")
    assert_passed(hooked.check("Merge work"))
    hooked.edit("listener/engines.py")
    result = hooked.hooked_commit("Merge work")
    assert_refused(result, "listener/engines.py")
    assert CORE not in result.text


def test_it_runs_in_a_linked_worktree_with_no_virtualenv_active(hooked, tmp_path):
    hooked.git("worktree", "add", tmp_path / "linked")
    linked = Clone(tmp_path / "linked", hooked.keys)
    linked.edit()
    path = {"PATH": os.environ["PATH"].partition(os.pathsep)[2]}
    assert_refused(linked.run("git", "commit", "-am", "Change", env=path), "cites no RFC")


def test_the_life_of_a_hotfix(hooked):
    hooked.edit()
    hooked.git("add", "--all")
    env = dated(25 * HOUR)
    due = datetime.fromtimestamp(int(env["GIT_AUTHOR_DATE"][1:-6]), UTC) + timedelta(hours=24)
    passed = hooked.run("git", "commit", "-m", "Fix\n\nHotfix: nothing wakes", env=env)
    assert_passed(passed, f"retro-RFC by {due:%Y-%m-%d %H:%M} UTC")
    first = hooked.head

    hooked.edit()
    assert_refused(hooked.hooked_commit(CITED), "Overdue debt", f"--retro {first[:12]}")
    assert_refused(hooked.gate("audit"), "Overdue", "nothing wakes")
    assert_refused(hooked.hooked_commit("Fix more\n\nHotfix: still down"), "rfcgate hotfix")
    assert_passed(hooked.hotfix("still down"), "signed by founder")

    hooked.approved("--retro", first, "--retro", "HEAD")
    assert_passed(hooked.hooked_commit("Account for the outage"))
    hooked.edit()
    assert_passed(hooked.hooked_commit(CITED))
    assert_passed(hooked.gate("audit"), "2 settled")
