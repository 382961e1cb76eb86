"""Policies, RFCs and messages as people write them, and as they get them wrong."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rfcgate.documents import mistakes, patterns
from rfcgate.documents.message import parse_claims
from rfcgate.documents.policy import parse_policy
from rfcgate.documents.rfc import parse_rfc
from rfcgate.errors import BadInput
from tests.rfcgate.clone import CORE, POLICY, Clone, assert_passed, assert_refused

RFC = "rfcs/0001-a-change.md"
GOOD_RFC = "---\ntitle: T\nexpires: 2030-01-01\nscope: [/a]\n---\nText\n"
GOOD_POLICY = "project: p\nprotect: [/a]\nroles:\n  one:\n  two: []\n"


@pytest.mark.parametrize(
    ("message", "cited"),
    [
        ("Subject\n\nRFC: 7", [7]),
        ("Subject\r\n\r\nrfc:0010\r\n", [10]),
        ("\ufeffRFC: RFC-0007", [7]),
        ("Subject\nRFC-0007\n\nCo-authored-by: tester <tester@example.com>", [7]),
        ("Squashed:\n\n    RFC: #7, 8 and RFC 9\n* RFC: 7", [7, 8, 9]),
        ("RFC:\xa07 (see line 12)", [7]),
        ("Subject\n\nRFC #7", [7]),
        ("Subject\n\nRFC: rfcs/0007-x-2.md, `rfcs/0008-y.md`", [7, 8]),
        ("Subject\n\n**RFC:** https://example.com/app/blob/main/rfcs/0007-x.md", [7]),
        ("Batch the wakes (RFC 7)\n\nImplements RFC-0008.\nRefs: RFC 9", [7, 8, 9]),
        ("[RFC-7] Batch\n\nRFC 8: the 2nd part", [7, 8]),
        ('Revert "Batch (RFC 7)"\n\n# Batch (RFC 8)\nSee RFC 9110 for more', []),
        ("# RFC: 7\nAs RFC: 8 says\nRFC 9110 is about HTTP\nRFC:\n3", []),
    ],
)
def test_citations(message, cited):
    assert parse_claims(message).rfcs == cited


def test_files_saved_on_windows_keep_their_signatures(repo):
    for file in (repo.path / "rfcs").rglob("*.*"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    repo.edit()
    assert_passed(repo.check("Change\r\n\r\nRFC: RFC-0001\r\n"), "Approved by RFC 1")


def test_0010_means_ten(repo):
    repo.write("rfcs/0009-earlier.md", GOOD_RFC)
    assert repo.draft("--scope", CORE) == 10
    repo.sign("0010", "architect")
    repo.sign("RFC-0010", "founder")
    repo.edit()
    assert_passed(repo.check("RFC: 0010"), "RFC 10")


def test_a_commit_id_of_digits_stays_as_written():
    text = GOOD_RFC.replace("scope: [/a]", "retro: 0012345")
    assert parse_rfc(RFC, text.encode()).retro == ["0012345"]


@pytest.mark.parametrize(
    ("expires", "seconds"),
    [("1970-01-01", 86400), ("1970-01-01 01:00", 3600), ("1970-01-01T03:00:00+01:00", 7200)],
)
def test_a_date_holds_to_its_end_in_utc(expires, seconds):
    assert parse_rfc(RFC, GOOD_RFC.replace("2030-01-01", expires).encode()).expires == seconds


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("---\ntitle", "title", "front matter"),
        ("expires: 2030-01-01\n", "", "`expires`"),
        ("2030-01-01", "01/02/2030", "YYYY-MM-DD"),
        ("[/a]", "[/a]\nscope: ['*']", "line 5: `scope` is given twice"),
        ("[/a]", "*.sql", "quote a pattern"),
        ("[/a]", "[./a]", "matches nothing"),
        ("[/a]", "{a: b}", "`scope`"),
        ("[/a]", "[" * 5000, "nested too deeply"),
        ("title", "format: 2\ntitle", "reads `format: 1` only"),
        ("title", "retro: [HEAD]\ntitle", "commit ids"),
        ("Text", "caf\udce9", "not UTF-8"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_malformed_rfc_names_the_file_and_the_cause(old, new, cause):
    with pytest.raises(BadInput, match=RFC) as caught:
        parse_rfc(RFC, GOOD_RFC.replace(old, new).encode(errors="surrogateescape"))
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("protect", "protects", "unknown field `protects`"),
        ("  two: []\n", "", "at least two roles"),
        ("two", "'*'", "only letters"),
        ("two: []", "two: [{name: n, key: ssh-ed25519 AAAA}]", "SSH public key"),
        (GOOD_POLICY, "", "name: value"),
    ],
)
def test_a_malformed_policy_names_the_file_and_the_cause(old, new, cause):
    with pytest.raises(BadInput, match=POLICY) as caught:
        parse_policy(GOOD_POLICY.replace(old, new).encode())
    assert cause in str(caught.value)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.integers(0, 60), st.integers(0, 5), st.text("-:[]{}&*!?|>'\"#%,\\ \t\n\0a1é", max_size=6))
def test_a_damaged_file_is_read_or_refused_by_name(start, length, noise):
    for path, text, parse in (
        (RFC, GOOD_RFC, lambda data: parse_rfc(RFC, data)),
        (POLICY, GOOD_POLICY, parse_policy),
    ):
        try:
            assert parse((text[:start] + noise + text[start + length :]).encode()).digest
        except BadInput as error:
            assert str(error).startswith(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("no", "front matter"), ("x" * 1_000_001, "limit")],
    ids=["malformed", "huge"],
)
def test_a_broken_rfc_fails_closed_and_blocks_nothing_else(repo, text, cause):
    repo.write("rfcs/0002-broken.md", text)
    repo.write("rfcs/0001-a-broken-twin.md", text)
    repo.edit()
    assert_refused(repo.check("RFC: 2"), "rfcs/0002-broken.md", cause)
    assert_passed(repo.check("RFC: 1"))
    assert_passed(repo.gate("status"), "broken")


@pytest.mark.parametrize(
    "path",
    ["listener/é x.py", "a\nb/c.sql", "Listener/loop.py", "listener/caf\udce9", ":x.sql"],
    ids=ascii,
)
def test_odd_file_names_are_protected_too(repo, path):
    blob = repo.git("rev-parse", f"HEAD:{CORE}")
    repo.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
    assert_refused(repo.gate("check", "-m", "Add"), "cites no RFC")
    repo.git("commit", "-m", "Add")
    assert repo.json("log")[0]["files"] == [path]
    assert_refused(repo.gate("doctor"), "unauthorised")


def test_a_mode_a_symlink_and_a_submodule_are_changes(repo):
    repo.git("rm", "-r", "--quiet", "listener")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.head},listener")
    repo.git("commit", "-m", "Make it a submodule")
    repo.git("update-index", "--cacheinfo", f"160000,{repo.head},listener")
    assert repo.json("check")["protected"] == ["listener/"]
    repo.git("reset", "--hard", "HEAD~")
    (repo.path / CORE).chmod(0o755)
    (repo.path / "listener/link").symlink_to("../README.md")
    assert_refused(repo.check("Change"), CORE, "listener/link")


@given(st.text("ab*?[]\\!# .,;-{}", min_size=1, max_size=6).filter(lambda name: name.strip(".")))
@settings(derandomize=True, database=None, deadline=None)
def test_a_suggested_scope_matches_its_file(name):
    pattern = patterns.literal(f"core/{name}/file")
    assert patterns.matches([pattern], f"core/{name}/file")
    assert list(mistakes.in_patterns("scope", [pattern])) == []
    assert patterns.matches([patterns.literal(f"core/{name}")], f"core/{name}")


def test_a_message_cannot_drive_the_terminal(repo):
    repo.change("Fix \x1b[2J\n\nHotfix: \x1b]0;title\x07")
    assert_passed(repo.gate("log"), r"Fix \x1b[2J", r"\x1b]0;title\x07")


def test_a_sha256_repository(tmp_path, keys):
    repo = Clone(tmp_path, keys)
    repo.git("init", "--object-format=sha256")
    repo.must("init", "--protect", "/listener/")
    repo.arm()
    assert_passed(repo.check("Arm"))
    repo.commit("Arm")
    repo.change(f"RFC: {repo.approved('--scope', CORE)}")
    assert_passed(repo.gate("audit"))
    repo.change("Change")
    assert_refused(repo.gate("audit"))


def test_stored_approvals_still_verify(plain):
    """Made by the first release. If this fails, every user's signatures have become void."""
    shutil.copytree(Path(__file__).with_name("format-1"), plain.path / "rfcs")
    plain.commit("Arm")
    plain.edit()
    assert_passed(plain.check("RFC: 1"), "Approved by RFC 1")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("project: ", "project:\xa0", "line 2 has a no-break space"),
        ("key: ssh-", "key: ", "the key of 'architect'"),
    ],
)
def test_a_fault_that_is_hard_to_see_is_located(repo, old, new, cause):
    repo.replace(POLICY, old, new)
    assert cause in repo.must("status")
