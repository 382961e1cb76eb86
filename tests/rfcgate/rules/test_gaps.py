"""The gate must not come to protect nothing without saying so."""

import pytest

from rfcgate import api
from rfcgate.documents import mistakes
from tests.rfcgate.clone import CORE, POLICY, assert_passed, assert_refused

RFC = "rfcs/0002-mine.md"


def rfc_with(lines):
    return f"---\ntitle: Mine\nexpires: 2999-01-01\n{lines}\n---\n"


@pytest.mark.parametrize(
    "pattern",
    [
        "/a/, /b/",
        "/a/,/b/",
        "a/ b/",
        "/a/ - /b/",
        "*.{py,sql}",
        "a\\b",
        "/a//b",
        "/a/../b",
        " /a",
        "'/a'",
        "~/app",
        "/",
        "!/a",
        "",
    ],
)
def test_a_pattern_that_cannot_match_is_named(pattern):
    assert len(list(mistakes.in_patterns("here", [pattern]))) == 1


def test_ordinary_patterns_are_accepted():
    fine = [
        "/a/",
        "*.sql",
        "*",
        "/a b/c d.py",
        "**/x/**",
        "!/a/b",
        "/.github/",
        "/a\\, b",
        "/[ab],c",
    ]
    assert list(mistakes.in_patterns("here", fine)) == []


def test_the_commands_refuse_one(plain, repo):
    assert_refused(plain.gate("init", "--protect", "/a/, /b/"), "several patterns", status=2)
    assert not (plain.path / POLICY).exists()
    assert_refused(repo.gate("new", "T", "--scope", "*.{py,sql}"), "braces", status=2)
    repo.replace(POLICY, "- '*.sql'", "  - /db/")
    assert_refused(repo.gate("new", "T", "--policy"), "indented too far", status=2)


@pytest.mark.parametrize("written", ["protect: /listener/, /db/", "protect:\n- /db/\n- !/db/x"])
def test_a_policy_with_one_cannot_be_committed_but_one_that_was_stays_valid(plain, written):
    plain.must("init", "--protect", "/listener/")
    plain.replace(POLICY, "protect:\n- /listener/", written)
    assert_refused(plain.check("Add the gate"), POLICY)
    plain.commit("Add the gate")
    plain.arm()
    assert_passed(plain.check("Arm"))
    plain.commit("Arm")
    assert_passed(plain.gate("audit"))
    assert_refused(plain.gate("doctor"), "FAIL  patterns")


def test_a_pattern_that_matches_no_file_fails_doctor(plain):
    written = plain.gate("init", "--protect", "/listner/", "/db/", "!*.sql", "/README.md")
    assert_passed(written, "/listner/ matches no file")
    plain.commit("Add the gate")
    assert api.unmatched_patterns(plain.path) == ["/listner/", "/db/"]
    assert_refused(plain.gate("doctor"), "FAIL  patterns  The policy's pattern /listner/")


def test_moving_files_out_is_pointed_out_to_the_signer_and_at_the_commit(hooked):
    hooked.git("mv", "listener", "lib")
    number = hooked.sign(hooked.draft("--scope", "/listener/", "--scope", "/lib/"), "architect")
    signing = hooked.gate("approve", number, "--key", hooked.keys / "founder")
    moved = f"{CORE} to lib/loop.py"
    assert_passed(signing, moved, "No protected file matches /lib/")
    assert_passed(
        hooked.hooked_commit(f"Move\n\nRFC: {number}"), moved, "/listener/ matches no file"
    )
    assert_passed(hooked.gate("verify", "HEAD~..HEAD"), moved)
    assert_refused(hooked.gate("doctor"), "/listener/ matches no file")


def test_a_signer_sees_which_files_a_new_policy_gives_up(repo):
    repo.replace(POLICY, "- /listener/", f"- /{CORE}")
    signing = repo.gate("approve", repo.draft("--policy"), "--key", repo.keys / "founder")
    assert_passed(signing, "stops protecting: listener/engines.py.")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("scope:\n- /listener/\n- !/listener/loop.py", "YAML drops !/listener/loop.py"),
        ("scope:\n- /listener/\n- #x", "an item is empty"),
        ("Scope: /listener/", "`Scope` is not read"),
        ("paths: [/listener/]", "`paths` is not read"),
    ],
)
def test_an_rfc_that_would_lose_part_of_its_scope_cannot_be_signed(repo, lines, cause):
    repo.write(RFC, rfc_with(lines))
    assert_refused(repo.gate("approve", 2, "--key", repo.keys / "founder"), cause, status=2)
    assert_passed(repo.check("Propose"), cause)
    assert_passed(repo.gate("status"), cause)


def test_the_signer_is_told_of_fields_that_the_gate_ignores(repo):
    repo.write(RFC, rfc_with("scope: /listener/\nauthor: me\nfiles: 3"))
    signing = repo.gate("approve", 2, "--key", repo.keys / "founder")
    assert_passed(signing, "ignores these fields: author, files.")


def test_status_lists_who_is_enrolled_and_enroll_warns_of_a_bare_key(plain):
    plain.must("init", "--protect", "/listener/")
    assert "no passphrase" in plain.enroll("co-founder", "founder")
    fingerprint = plain.run("ssh-keygen", "-lf", plain.keys / "founder.pub").text.split()[1]
    plain.write("rfcs/0001.txt", "")
    shown = plain.gate("status")
    assert_passed(shown, f"founder {fingerprint}", "nobody is enrolled", "0001.txt is not read")
    again = ("enroll", "co-founder", "--name", "founder", "--key", plain.keys / "founder.pub")
    assert_refused(plain.gate(*again, "--replace"), "key already")
