"""Arming, changing the policy, and the gate's protection of itself."""

import pytest

from tests.rfcgate.clone import CONFIG, CORE, POLICY, assert_passed, assert_refused

WORKFLOW = ".github/workflows/rfcgate.yml"


def key_of(repo, name):
    return " ".join((repo.keys / f"{name}.pub").read_text().split()[:2])


def test_until_armed_changes_pass_with_a_notice_and_make_no_debt(plain):
    plain.must("init", "--protect", "/listener/")
    plain.enroll("co-founder", "founder")
    plain.commit("Add the gate")
    plain.edit()
    assert_passed(plain.check("Change"), "not armed")
    plain.commit("Hotfix: outage")
    assert_refused(plain.gate("doctor"), "rfcgate enroll lead-architect")

    plain.enroll("lead-architect", "architect")
    assert_passed(plain.check("Arm"))
    plain.commit("Arm")
    assert_passed(plain.gate("verify", "before-gate..HEAD"))
    assert plain.json("log") == []
    plain.edit()
    assert_refused(plain.check("Change"))


def test_enrolments_that_meet_in_a_merge_arm_it(plain):
    plain.must("init", "--protect", "/listener/")
    plain.replace(POLICY, "  co-founder", "\n  # The second role.\n\n  co-founder")
    spaced = plain.read(POLICY)
    plain.commit("Add the gate")
    for role, name in ("lead-architect", "architect"), ("co-founder", "founder"):
        plain.git("switch", "-c", name, "main")
        entry = f"{role}: [{{name: {name}, key: {key_of(plain, name)}}}]"
        plain.write(POLICY, spaced.replace(f"{role}: []", entry))
        plain.commit("Enrol")
    plain.git("merge", "--no-edit", "architect")
    assert plain.json("audit")["armed"]


@pytest.mark.parametrize(("name", "key"), [("deputy", "architect"), (" Architect", "deputy")])
def test_one_key_or_one_person_cannot_fill_both_roles(plain, name, key):
    plain.must("init", "--protect", "/listener/")
    plain.enroll("lead-architect", "architect")
    plain.commit("Add the gate")
    before = plain.read(POLICY)
    enrolling = plain.gate(
        "enroll", "co-founder", "--name", name, "--key", plain.keys / f"{key}.pub"
    )
    assert_refused(enrolling, "different people and different keys", status=2)
    assert plain.read(POLICY) == before

    plain.must("install")
    entry = f"co-founder: [{{name: '{name}', key: {key_of(plain, key)} another comment}}]"
    plain.replace(POLICY, "co-founder: []", entry)
    assert_refused(plain.hooked_commit("By hand"), "different people and different keys")


def test_any_person_or_backup_key_of_a_role_can_sign(repo):
    repo.enroll("co-founder", "deputy")
    repo.must("enroll", "lead-architect", "--name", "architect", "--key", repo.keys / "spare.pub")
    repo.commit(f"RFC: {repo.approved('--policy')}")
    number = repo.sign(repo.draft("--scope", CORE), "spare", "deputy")
    repo.edit()
    assert_passed(repo.check(f"RFC: {number}"))
    assert repo.json("status")["rfcs"][-1]["signed"] == {
        "lead-architect": "architect",
        "co-founder": "deputy",
    }


def test_a_rotated_key_stops_counting_and_history_stays_valid(repo):
    repo.change("RFC: 1")
    repo.rotate()
    repo.edit()
    assert_refused(repo.check("RFC: 1"), "lacks the signature of co-founder")
    assert_refused(repo.gate("approve", 1, "--key", repo.keys / "founder"), "not enrolled")
    assert_passed(repo.gate("audit"))


def test_a_scope_of_everything_does_not_cover_the_policy(repo):
    number = repo.approved("--scope", "*")
    repo.enroll("co-founder", "intruder")
    assert_refused(repo.check(f"RFC: {number}"), "does not pin", "--policy")


def test_a_pin_covers_one_policy_only(repo):
    repo.enroll("co-founder", "deputy")
    number = repo.approved("--policy")
    assert_passed(repo.check(f"RFC: {number}"))
    repo.enroll("co-founder", "intruder")
    assert_refused(repo.check(f"RFC: {number}"), "does not pin")
    assert_refused(repo.gate("approve", number, "--key", repo.keys / "founder"), "not the one")


def test_an_old_pin_cannot_roll_the_policy_back(repo):
    repo.enroll("co-founder", "deputy")
    first = repo.approved("--policy")
    repo.commit(f"RFC: {first}")
    earlier = repo.read(POLICY)
    repo.replace(POLICY, "protect:\n", "protect:\n- /docs/\n")
    repo.commit(f"RFC: {repo.approved('--policy')}")
    repo.write(POLICY, earlier)
    assert_refused(repo.check(f"RFC: {first}"), "does not pin")


def test_arming_cannot_be_undone_even_with_approval(repo):
    repo.write(POLICY, repo.read(POLICY).partition("  co-founder:")[0] + "  co-founder: []\n")
    assert_refused(repo.check(f"RFC: {repo.approved('--policy')}"), "arming is final")
    (repo.path / POLICY).unlink()
    assert_refused(repo.check("RFC: 2"), "arming is final")


@pytest.mark.parametrize("landed", ["protect: [", "project: p\nprotect: []\nroles: {a: [], b: []}"])
def test_an_unauthorised_policy_never_takes_effect_and_can_be_put_back(repo, landed):
    in_force = repo.read(POLICY)
    repo.write(POLICY, landed)
    repo.commit("Break the policy")
    assert_refused(repo.gate("doctor"), POLICY)
    repo.edit()
    assert_refused(repo.check("Change"), CORE, POLICY)
    repo.git("reset", "--hard")
    repo.write(POLICY, in_force)
    assert_passed(repo.check("Put it back"))


def test_a_broken_policy_fails_closed_before_arming_too(plain):
    plain.must("init", "--protect", "/listener/")
    plain.commit("Add the gate")
    good = plain.read(POLICY)
    plain.write(POLICY, good + "protect: []\n")
    plain.commit("Break it")
    plain.edit("README.md")
    assert_passed(plain.check("Unrelated"))
    plain.edit()
    assert_refused(plain.check("Change"), POLICY, "`protect` is given twice")
    assert_refused(plain.gate("audit"), "`protect` is given twice", status=2)
    plain.write(POLICY, good)
    assert_passed(plain.check("Fix it"))


def test_an_admin_pins_a_new_trust_root_once(repo, monkeypatch):
    repo.must(
        "enroll", "co-founder", "--name", "founder", "--key", repo.keys / "spare.pub", "--replace"
    )
    digest = repo.json("status")["proposed_policy"]
    pinned = repo.read(POLICY)
    repo.commit("The founder's key is lost")
    assert_refused(repo.gate("verify", "HEAD~..HEAD"))
    assert_passed(repo.gate("verify", "HEAD~..HEAD", "--trust-root", digest))

    monkeypatch.setenv("RFCGATE_TRUST_ROOT", digest)
    assert_passed(repo.gate("audit"), "Trust root", digest)
    repo.enroll("co-founder", "deputy")
    repo.commit(f"RFC: {repo.sign(repo.draft('--policy'), 'architect', 'spare')}")
    assert_passed(repo.gate("audit"))
    repo.write(POLICY, pinned)
    assert_refused(repo.check("Roll back"), POLICY)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("stages: [commit-msg]", "stages: [manual]"),
        ("id: rfcgate", "id: other"),
        ("repos:", "repos: ["),
        ("prepare-commit-msg, commit-msg]", "pre-push]"),
    ],
)
def test_the_hook_entry_is_protected_and_cannot_be_hotfixed(configured, old, new):
    configured.replace(CONFIG, old, new)
    assert_refused(configured.check("Hotfix: outage"), f"A hotfix cannot change the gate: {CONFIG}")
    assert_passed(configured.check(f"RFC: {configured.approved('--scope', CONFIG)}"))


def test_the_rest_of_the_hook_config_is_free(configured):
    configured.write(
        CONFIG, configured.read(CONFIG) + "  - repo: meta\n    hooks: [{id: identity}]\n"
    )
    assert_passed(configured.check("Add a hook"))


def test_the_workflow_is_protected_and_cannot_be_hotfixed(repo):
    repo.edit(WORKFLOW)
    assert_refused(repo.check("Hotfix: outage"), f"A hotfix cannot change the gate: {WORKFLOW}")


def test_paperwork_stays_free_when_everything_is_protected(plain):
    plain.must("init", "--protect", "*")
    plain.arm()
    plain.commit("Arm")
    plain.approved("--scope", CORE)
    assert_passed(plain.check("Propose"))
