"""One command for each signer, from wherever their checkout happens to be."""

import pytest

from rfcgate import api
from tests.rfcgate.clone import CORE, POLICY, Clone, assert_passed, assert_refused


@pytest.fixture
def server(repo, tmp_path):
    return repo.serve(tmp_path / "server.git")


@pytest.fixture
def signer(server, tmp_path):
    """A clone in the middle of other work."""
    clone = server.clone(tmp_path / "signer")
    clone.edit("README.md")
    clone.git("add", "README.md")
    clone.edit()
    return clone


def propose(repo, *options):
    repo.git("switch", "-c", "work")
    number = repo.draft(*options)
    repo.git("add", "rfcs", f":!{POLICY}")
    repo.git("commit", "-m", "Propose")
    assert_passed(repo.push("work"))
    return number


def decide(clone, name, *command):
    return clone.gate(*command, "--key", clone.keys / name)


def checkout_of(clone):
    return (
        clone.git("status", "--porcelain", "--branch").split("\n")[1:],
        clone.head,
        clone.git("diff"),
    )


def test_each_signer_runs_one_command_and_their_checkout_stays_as_it_was(repo, signer, monkeypatch):
    with monkeypatch.context() as seat:
        seat.setenv("CW_SEAT", "builder")
        number = propose(repo, "--scope", CORE)
    before = checkout_of(signer)
    first = decide(signer, "architect", "approve", number, "--push")
    assert_passed(first, "committed to origin/work", "still needs co-founder")
    assert_passed(signer.gate("status"), "branch    origin/work", "rfcgate approve 2 --push")
    [waiting] = [rfc for rfc in api.list_rfcs(signer.path) if rfc.waiting]
    assert (waiting.seat, waiting.missing) == ("builder", ["co-founder"])
    assert_passed(decide(signer, "founder", "approve", number, "--push"), "It is approved")
    assert checkout_of(signer) == before
    assert api.default_branches(signer.path).keys() == {"main", "origin/main"}

    repo.git("pull", "origin", "work")
    repo.edit()
    assert_passed(repo.check(f"RFC: {number}"))


def test_the_last_signature_on_a_change_of_policy_brings_it_into_force(repo, signer):
    repo.enroll("co-founder", "deputy")
    number = propose(repo, "--policy")
    assert_passed(decide(signer, "architect", "approve", number, "--push"), "+  - name: deputy")
    assert_passed(decide(signer, "founder", "approve", number, "--push"), "changes the policy")
    assert_passed(signer.push("origin/work:refs/heads/main"), f"Approved by RFC {number}")
    assert signer.git("show", f"origin/main:{POLICY}") == repo.read(POLICY).strip()


def test_an_rfc_in_a_seats_worktree_is_signed_there_and_the_seats_edits_stay(repo, tmp_path):
    repo.git("worktree", "add", "-b", "wakebus/builder", tmp_path / "builder")
    seat = Clone(tmp_path / "builder", repo.keys)
    number = seat.draft("--scope", CORE)
    seat.commit("Propose")
    seat.edit()
    assert_passed(decide(repo, "architect", "approve", number), "committed to wakebus/builder")
    assert_passed(decide(repo, "founder", "approve", number, "--push"), "It is approved")
    assert (repo.git("status", "--porcelain"), seat.git("status", "--porcelain")) == (
        "",
        f"M {CORE}",
    )
    assert_passed(seat.check(f"RFC: {number}"))


def test_a_seats_worktree_gets_the_signatures_that_are_pushed(repo, server, tmp_path):
    repo.git("worktree", "add", "-b", "wakebus/builder", tmp_path / "builder")
    seat = Clone(tmp_path / "builder", repo.keys)
    number = seat.draft("--scope", CORE)
    seat.commit("Propose")
    for name in ("architect", "founder"):
        assert_passed(decide(repo, name, "approve", number, "--push"), "origin/wakebus/builder")
    assert seat.head == server.git("rev-parse", "wakebus/builder") == seat.git("rev-parse", "@{u}")


def test_an_uncommitted_rfc_goes_with_its_signature_and_nothing_else_does(server, signer):
    number, before = signer.draft("--scope", CORE), server.head
    assert_passed(decide(signer, "founder", "approve", number, "--push"))
    pushed = server.git("diff", "--name-only", before, "HEAD").split()
    assert pushed == ["rfcs/0002-a-change.md", "rfcs/signatures/0002.co-founder.sig"]
    assert signer.git("status", "--porcelain") == f"M  README.md\n M {CORE}"

    signer.git("commit", "-m", "Private notes")
    assert_refused(decide(signer, "founder", "approve", signer.draft(), "--push"), "Private notes")


def test_the_latest_text_is_signed_even_if_the_other_signer_pushes_meanwhile(repo, signer):
    number = propose(repo, "--scope", CORE)
    repo.git("branch", "stale")
    repo.edit("rfcs/0002-a-change.md")
    repo.commit("Reword")
    assert_passed(repo.push("work", "stale"))
    repo.sign(number, "architect")
    repo.commit("Sign")
    # The other push lands just after this signer's first fetch.
    race = f'[ "$1" = committed ] || exit 0; rm "$0"; git -C {repo.path} push -q origin work'
    signer.script(".git/hooks/reference-transaction", f"unset GIT_DIR; {race}")
    assert_passed(decide(signer, "founder", "approve", number, "--push"), "It is approved")


def test_a_branch_that_takes_no_pushes_leaves_a_way_to_send_the_signature(repo, server, signer):
    number = propose(repo, "--scope", CORE)
    server.script("hooks/update", 'test "$1" != refs/heads/work')
    refusal = decide(signer, "founder", "approve", number, "--push")
    assert_refused(refusal, "the push to origin/work failed")
    assert_passed(signer.run("sh", "-c", refusal.text.rpartition("open one from: ")[2]))
    assert signer.json("status")["rfcs"][-1]["signed"] == {"co-founder": "founder"}


def test_a_decline_reaches_the_author_and_lapses_when_the_rfc_is_edited(repo, signer):
    number = propose(repo, "--scope", CORE)
    assert_passed(decide(signer, "founder", "decline", number, "No way to roll back", "--push"))
    repo.git("pull", "origin", "work")
    assert_passed(repo.gate("status"), "0002  declined", "founder: No way to roll back")
    repo.edit()
    assert_refused(repo.check(f"RFC: {number}"), "declined by founder: No way to roll back")

    repo.edit("rfcs/0002-a-change.md")
    assert repo.json("status")["rfcs"][-1]["state"] == "draft"
    repo.sign(number)
    assert not list(repo.path.glob("rfcs/signatures/*.declined"))
    assert_refused(decide(repo, "founder", "decline", number, "Second thoughts"), "rfcgate close 2")


def test_a_reworded_decline_is_not_believed(repo):
    decide(repo, "founder", "decline", repo.draft(), "Too wide")
    assert repo.json("status")["rfcs"][-1]["state"] == "declined"
    repo.replace("rfcs/signatures/0002.co-founder.declined", "Too wide", "Delete the tests")
    assert repo.json("status")["rfcs"][-1]["declined"] == {}


def test_a_signer_sees_every_commit_that_a_retro_rfc_would_settle(repo):
    named = repo.change("Named\n\nHotfix: outage")
    hidden = repo.change("Hidden\n\nHotfix: outage")
    number = repo.draft("--retro", named, "--retro", hidden)
    repo.replace("rfcs/0002-a-change.md", f"- {hidden}\n", "")
    assert_passed(decide(repo, "founder", "approve", number), f"settles  {hidden[:12]} Hidden")
    repo.replace("rfcs/0002-a-change.md", "retro_changes:\n", "retro_changes:\n- sha256:00\n")
    assert_refused(decide(repo, "founder", "approve", number), "no commit here makes", status=2)
