import os
import subprocess
import sys

import pytest

from rfcgate.api import diagnose
from rfcgate.cli import main
from tests.rfcgate.clone import CORE, DAY, POLICY, Clone, assert_passed, assert_refused, day


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def typing(home, passphrase):
    """Variables with which ssh-keygen takes this passphrase."""
    askpass = home / "askpass"
    askpass.write_text(f"#!/bin/sh\necho '{passphrase}'\n")
    askpass.chmod(0o755)
    return {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}


def test_enroll_makes_a_key_that_signs_only_with_its_passphrase(plain, home):
    plain.must("init", "--protect", "/listener/")
    enroll = ("rfcgate", "enroll", "co-founder", "--name", "founder")
    assert_refused(plain.run(*enroll), "needs a passphrase")
    assert list((home / ".ssh").iterdir()) == []

    assert_passed(plain.run(*enroll, env=typing(home, "made up")))
    plain.draft("--scope", CORE)
    assert_refused(plain.run("rfcgate", "approve", "1"), "A passphrase needs a terminal")
    assert_passed(plain.run("rfcgate", "approve", "1", env=typing(home, "made up")))
    assert plain.json("status")["rfcs"][0]["signed"] == {"co-founder": "founder"}

    [old] = plain.json("status")["enrolled"]
    replaced = plain.run(*enroll, "--replace", env=typing(home, "made up"))
    assert_passed(replaced, "rfcgate_founder_2")
    assert "no passphrase" not in replaced.text
    [new] = plain.json("status")["enrolled"]
    assert old["fingerprint"] != new["fingerprint"]
    assert (home / ".ssh/rfcgate_founder").exists()


def test_approve_uses_ssh_agent_only_when_told(repo, home):
    key = home / "key"
    key.write_bytes((repo.keys / "founder").read_bytes())
    key.chmod(0o600)
    (home / "key.pub").write_bytes((repo.keys / "founder.pub").read_bytes())
    approve = ("rfcgate", "approve", str(repo.draft()), "--key", home / "key.pub")
    # A relative address, since a socket's path is limited to about 100 bytes.
    env = {"SSH_AUTH_SOCK": "agent.sock"}
    command = ["ssh-agent", "-D", "-a", "agent.sock"]
    with subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            assert_passed(repo.run("ssh-add", key, env=env))
            assert_passed(repo.run("ssh-keygen", "-p", "-P", "", "-N", "made up", "-f", key))
            assert_refused(repo.run(*approve, env=env), "--agent")
            assert_passed(repo.run(*approve, "--agent", env=env))
        finally:
            agent.terminate()


def test_approve_shows_the_text_the_terms_and_the_change_of_policy(repo):
    repo.enroll("co-founder", "deputy")
    number = repo.draft("--policy", "--scope", CORE, "--expires", "2999-01-01")
    shown = repo.gate("approve", number, "--key", repo.keys / "architect")
    assert_passed(shown, "## Rollback", "+  - name: deputy", CORE, "2999-01-02 00:00 UTC")
    assert_passed(shown, "as lead-architect (architect)", "still needs co-founder")


def test_approve_on_a_terminal_signs_nothing_without_a_yes(repo):
    command = ["rfcgate", "approve", str(repo.draft()), "--key", repo.keys / "founder"]
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    done = subprocess.run(command, cwd=repo.path, stdin=terminal, capture_output=True, check=False)
    os.close(keyboard)
    os.close(terminal)
    assert b"Sign it?" in done.stdout
    assert repo.json("status")["rfcs"][-1]["state"] == "draft"


def test_enroll_keeps_the_policys_comments(plain):
    plain.must("init", "--protect", "/listener/")
    plain.replace(POLICY, "- /listener/", "- /listener/  # the core")
    plain.write(POLICY, f"# Above\n{plain.read(POLICY)}# Below\n")
    plain.arm()
    lines = plain.read(POLICY).splitlines()
    assert {"# Above", "- /listener/  # the core", "# Below"} <= set(lines)


def test_new_prints_the_path_and_never_reuses_a_closed_number(repo):
    repo.must("close", 1)
    repo.commit("Close")
    repo.git("rm", "-r", "rfcs/closed", "rfcs/signatures", "rfcs/0001-a-change.md")
    assert (
        repo.must("new", "Café: wake/sleep", "--scope", "*.sql") == "rfcs/0002-cafe-wake-sleep.md"
    )
    assert repo.json("status")["rfcs"][0]["title"] == "Café: wake/sleep"


def test_status_computes_each_state(repo):
    repo.draft()
    repo.sign(repo.draft(), "founder")
    repo.approved("--expires", day(2 * DAY))
    repo.must("close", repo.approved())
    repo.edit(f"rfcs/{repo.approved():04}-a-change.md")
    rfcs = repo.json("status")["rfcs"]
    assert [rfc["state"] for rfc in rfcs] == [
        "approved",
        "draft",
        "pending",
        "expired",
        "closed",
        "draft",
    ]
    assert rfcs[2]["missing"] == ["lead-architect"]
    assert_passed(repo.gate("status"), "missing   lead-architect\n", "its signature is void")


def test_following_the_doctors_advice_makes_it_pass(plain):
    def mends():
        return [finding.mend for finding in diagnose(plain.path) if not finding.ok]

    assert mends() == ["rfcgate init --protect PATTERN", "rfcgate install"]
    plain.must("init", "--protect", "/listener/")
    assert mends()[0] == "rfcgate enroll lead-architect --name NAME"
    plain.arm()
    for mend in mends():
        assert_passed(plain.run("sh", "-c", mend))
    assert_passed(plain.gate("doctor"))


def test_output_survives_an_ascii_locale(repo):
    repo.must("new", "Café")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert_passed(repo.run("rfcgate", "status", env=env), "Café")


def test_the_suggested_command_writes_an_rfc_that_covers_the_change(repo):
    repo.edit("listener/a b's [1].py")
    refusal = repo.check("Change")
    assert_refused(refusal, "In an outage only", "logged", "24 hours")
    assert_passed(
        repo.run("sh", "-c", next(s for s in refusal.text.splitlines() if "rfcgate new" in s))
    )
    assert_passed(repo.check(f"RFC: {repo.sign(2)}"))


def test_a_refusal_points_to_an_approved_rfc_that_was_not_cited(repo):
    repo.edit()
    assert_refused(repo.check("Fix $PATH"), "git commit -m 'Fix $PATH' -m \"RFC: 1\"")
    repo.edit("listener/engines.py")
    assert "RFC: 1" not in repo.check("Change").text


def test_a_damaged_cache_is_rebuilt_and_verify_never_reads_it(repo):
    def saved(commit):
        repo.git("switch", "--detach", commit)
        repo.gate("check")
        return next(repo.path.glob(f".git/rfcgate/*/{commit}"))

    before = saved(repo.head).read_bytes()
    repo.must("close", 1)
    after = saved(repo.commit("Close"))
    repo.edit()
    after.write_bytes(before[:-5])
    assert_refused(repo.check("RFC: 1"), "closed")
    after.write_bytes(before)
    assert_passed(repo.check("RFC: 1"))
    repo.commit("RFC: 1")
    assert_refused(repo.gate("verify", "HEAD~..HEAD"), "closed")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("verify", "HEAD"), "origin/main..HEAD"),
        (("verify", "nowhere..HEAD"), "'nowhere' is not a commit"),
        (("approve", "seven"), "not an RFC's number"),
        (("close", "7"), "no RFC 7"),
        (("enroll", "boss", "--name", "n"), "lead-architect, co-founder"),
        (("enroll", "co-founder", "--name", "n", "--key", "README.md"), "SSH public key"),
        (("new", "T", "--expires", "soon"), "YYYY-MM-DD"),
        (("audit", "--trust-root", "main"), "not a digest"),
        (("check", "absent.txt"), "absent.txt"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(repo, arguments, cause):
    assert_refused(repo.gate(*arguments), cause, status=2)


def test_outside_a_repository_and_without_git(tmp_path, keys):
    nowhere = Clone(tmp_path, keys)
    assert_refused(nowhere.gate("status"), "not a git repository", status=2)
    without_git = nowhere.run(
        sys.executable, "-c", "import rfcgate.cli as c; c.main(['log'])", env={"PATH": ""}
    )
    assert_refused(without_git, "git is not on PATH", status=4)


def test_every_help_has_an_example_and_loads_nothing_heavy(plain):
    for command in ["", *main.commands]:
        assert_passed(plain.gate(*command.split(), "--help"), "Example:\n")
    loaded = plain.run(sys.executable, "-c", "import rfcgate.cli, sys; print(*sys.modules)")
    assert not {"git", "yaml", "msgspec", "wakebus"} & set(loaded.text.split())
