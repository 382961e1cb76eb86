"""A hotfix is a person's deliberate act, and past a limit it needs a signature."""

import pytest

from rfcgate.documents.message import parse_claims
from tests.rfcgate.clone import CORE, DAY, POLICY, assert_passed, assert_refused

HOTFIX = "Restart the loop\n\nHotfix: nothing wakes"


@pytest.mark.parametrize(
    "message",
    [
        "hotfix: typo in a comment",
        "Hotfix: typo in a comment\n\nMore words",
        "Squash\n\n* hotfix: typo in a comment",
        "Squashed:\n\ncommit 1\nDate:   Monday\n\n    Hotfix: typo in a comment\n",
        "Fix\n\n<!--\nHotfix: say what is broken\n-->",
        *(
            f"Fix\n\nHotfix: {reason}"
            for reason in (
                "N/A",
                "n/a (approved)",
                "no",
                "No, see the RFC",
                "none",
                "TBD",
                "-",
                "...",
            )
        ),
        *(f"Fix\n\nHotfix: {r}" for r in ("<reason>", "[why]", "yes", "not applicable", "xxx")),
    ],
)
def test_these_do_not_declare_one(message):
    assert parse_claims(message).doubt


@pytest.mark.parametrize(
    "reason", ["no seat has woken", "outage", "db down", "none of the seats wake", "起動しない"]
)
@pytest.mark.parametrize("form", ["Fix\r\n\r\nhotfix:{}\r\n", "hotfix: it\n\n    Hotfix: {}"])
def test_these_do(form, reason):
    assert parse_claims(form.format(reason))[1:3] == (reason, None)


@pytest.mark.parametrize("message", ["hotfix: typo in a comment", "Fix\n\nHotfix: n/a"])
def test_a_doubtful_one_cannot_land_but_history_that_has_one_still_passes(repo, message):
    repo.edit()
    assert_refused(repo.check(message), "not taken as a hotfix", "Hotfix: <what is down>")
    repo.commit(message)
    assert_refused(repo.gate("verify", "HEAD~..HEAD"), "not taken as a hotfix")
    assert_passed(repo.gate("audit"), "1 owed")


def test_a_templates_placeholder_never_turns_approved_work_into_debt(repo):
    repo.change(HOTFIX, ago=2 * DAY)
    repo.change("Change\n\nRFC: 1\nHotfix: N/A")
    assert len(repo.json("log")) == 1


def test_a_seat_is_told_to_write_an_rfc_and_never_of_hotfixes(repo, monkeypatch):
    monkeypatch.setenv("CW_SEAT", "builder")
    repo.edit("listener/engines.py")
    refusals = [repo.check("Change"), repo.check(HOTFIX), repo.hotfix("nothing wakes")]
    refusals.append(repo.gate("approve", 1, "--key", repo.keys / "founder"))
    refusals.append(repo.gate("enroll", "co-founder", "--name", "builder"))
    for refusal in refusals:
        assert_refused(refusal, "rfcgate new", "ask a person")
    repo.commit(HOTFIX, ago=2 * DAY)
    repo.edit()
    refusals.append(repo.check("Change\n\nRFC: 1\nHotfix: nothing wakes"))
    assert_refused(refusals[-1], "Overdue debt")
    assert not [refusal.text for refusal in refusals if "hotfix" in refusal.text.lower()]


def test_a_seat_cannot_enrol_by_editing_the_policy(plain, monkeypatch):
    plain.must("init", "--protect", "/listener/")
    plain.enroll("lead-architect", "architect")
    plain.commit("Add the gate")
    plain.enroll("co-founder", "intruder")
    monkeypatch.setenv("CW_SEAT", "builder")
    assert_refused(plain.check("Arm"), "Only a person can enrol")


def test_a_seat_can_carry_a_persons_hotfix_to_another_branch(hooked):
    hotfix = hooked.change(HOTFIX)
    hooked.git("switch", "-c", "release", "HEAD~")
    assert_passed(hooked.run("git", "cherry-pick", hotfix, env={"CW_SEAT": "builder"}))


def test_the_fourth_needs_a_signature_which_one_command_makes(hooked, tmp_path):
    hooked.serve(tmp_path / "server.git")
    for _ in range(3):
        hooked.change(HOTFIX)
    assert_passed(hooked.push())
    hooked.edit()
    refusal = hooked.run("git", "commit", "-am", HOTFIX)
    assert_refused(refusal, "3 hotfixes are unsettled")
    hooked.commit(HOTFIX)
    assert_refused(hooked.push(), "needs the signature of one enrolled person")
    assert_passed(hooked.gate("audit"), "4 owed")
    assert_refused(hooked.hotfix("--amend", name="intruder"), "not enrolled")

    hooked.git("reset", "HEAD~")
    assert_passed(hooked.follow(refusal, "rfcgate hotfix", "--key", hooked.keys / "founder"))
    assert hooked.git("log", "-1", "--format=%B").startswith(f"{HOTFIX}\nHotfix-Signature: ")
    assert_passed(hooked.push(), "signed by founder")


def test_a_signature_follows_its_change_and_fits_no_other(repo):
    repo.change(HOTFIX, "listener/engines.py", ago=2 * DAY)
    repo.git("branch", "release")
    repo.edit()
    assert_passed(repo.hotfix("nothing wakes", CORE))
    signed, message = repo.head, repo.git("log", "-1", "--format=%B")
    repo.edit()
    assert_refused(repo.check(message), "needs the signature")

    repo.git("checkout", "HEAD~", "--", CORE)
    repo.commit("Take it out\n\nRFC: 1")
    repo.git("cherry-pick", signed)
    assert_refused(repo.gate("verify", "HEAD~..HEAD"), "needs the signature")
    assert_passed(repo.hotfix("--amend"))
    assert_passed(repo.gate("verify", "HEAD~..HEAD"))

    repo.git("switch", "release")
    repo.write(CORE, "first\n" + repo.read(CORE))
    repo.commit("RFC: 1")
    repo.git("cherry-pick", signed)
    assert_passed(repo.gate("verify", "HEAD~..HEAD"), "signed by founder")


def test_a_policy_can_demand_a_signature_always(repo):
    repo.write(POLICY, repo.read(POLICY) + "sign_hotfixes: always\n")
    number = repo.sign(repo.draft("--policy"), "architect")
    shown = repo.gate("approve", number, "--key", repo.keys / "founder")
    assert_passed(shown, "+sign_hotfixes: always")
    repo.commit(f"RFC: {number}")
    repo.edit()
    assert_refused(repo.check(HOTFIX), "every hotfix needs the signature")
    repo.commit(HOTFIX)
    assert_refused(repo.gate("audit"), "unauthorised")
    assert_passed(repo.hotfix("--amend"))
    assert_passed(repo.gate("audit"), "(hotfix)")


def test_the_command_signs_no_placeholder_and_no_change_to_the_gate(repo):
    before = repo.head
    assert_refused(repo.hotfix("nothing wakes"), "nothing to sign")
    repo.edit()
    assert_refused(repo.hotfix("n/a", "-a"), "Say what is down", status=2)
    repo.replace(POLICY, "- /listener/\n", "")
    assert_refused(repo.hotfix("nothing wakes", "-a"), "cannot change the gate")
    assert (repo.head, repo.git("diff", "--cached")) == (before, "")
