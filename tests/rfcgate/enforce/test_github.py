"""Squash settings, and the workflows that run the gate on GitHub."""

import json
import os
import shutil

import pytest
import yaml

from tests.rfcgate.clone import PROJECT, assert_passed, assert_refused

WORKFLOWS = [PROJECT / "hooks" / name for name in ("rfcgate.yml", "rfcgate-audit.yml")]


def settings(message, title="Change", body="", allowed=True, title_from="PR_TITLE"):
    return json.dumps(
        {
            "squashMergeAllowed": allowed,
            "squashMergeCommitTitle": title_from,
            "squashMergeCommitMessage": message,
            "pullRequest": {"title": title, "body": body},
        }
    )


@pytest.mark.parametrize(
    ("request_json", "mend"),
    [
        (settings("COMMIT_MESSAGES", title_from="COMMIT_OR_PR_TITLE"), None),
        (settings("PR_BODY", body="Words\r\n\r\nRFC: 1"), None),
        (settings("BLANK", title="RFC: 1 Change the loop"), None),
        (settings("BLANK", allowed=False), None),
        (settings("PR_BODY", body="Words"), "description with: RFC: 1"),
        (settings("BLANK", body="RFC: 1"), "squash_merge_commit_message=COMMIT_MESSAGES"),
    ],
    ids=["messages", "body", "title", "no-squash", "not-in-body", "blank"],
)
def test_a_citation_must_survive_the_squash(repo, tmp_path, request_json, mend):
    (tmp_path / "pr.json").write_text(request_json)
    repo.change("Unrelated", "README.md")
    assert_passed(repo.gate("verify", "HEAD~..HEAD", "--pull-request", tmp_path / "pr.json"))
    repo.change("Change the loop\n\nRFC: 1")
    result = repo.gate("verify", "HEAD~2..HEAD", "--pull-request", tmp_path / "pr.json")
    assert_refused(result, mend or "Passed", status=1 if mend else 0)


def test_settings_that_could_not_be_read_fail_the_check(repo, tmp_path):
    (tmp_path / "pr.json").write_text(settings(None))
    result = repo.gate("verify", "HEAD~..HEAD", "--pull-request", tmp_path / "pr.json")
    assert_refused(result, "squashMergeCommitMessage", status=2)


def test_the_workflows_script_refuses_a_pull_request_that_rewrites_it(repo, tmp_path):
    workflow = yaml.load(WORKFLOWS[0].read_text(), yaml.BaseLoader)
    assert list(workflow["on"]) == ["pull_request_target"]
    steps = workflow["jobs"]["rfcgate"]["steps"]
    assert [step["with"] for step in steps if "uses" in step] == [{"fetch-depth": "0"}]

    runner = repo.clone(tmp_path / "runner")
    (tmp_path / "pull-request.json").write_text(settings("COMMIT_MESSAGES"))
    repo.git("switch", "--detach")

    def run_check():
        repo.git("update-ref", "refs/pull/5/head", "HEAD")
        env = {"NUMBER": "5", "TARGET": "main", "PROPOSED": repo.head, "RUNNER_TEMP": str(tmp_path)}
        return runner.run("bash", "-ec", steps[-1]["run"], env={**env, "RFCGATE_TRUST_ROOT": ""})

    repo.change("Change\n\nRFC: 1")
    assert_passed(run_check())
    repo.change("Always pass", ".github/workflows/rfcgate.yml")
    assert_refused(run_check(), ".github/workflows/rfcgate.yml")


def test_the_workflows_pass_actionlint(plain, outer_environment):
    search = os.pathsep.join([os.environ["PATH"], str(PROJECT / ".tools/conda/bin")])
    actionlint = shutil.which("actionlint", path=search)
    if not actionlint and not outer_environment.get("CI"):
        pytest.skip("actionlint is not installed")
    assert actionlint, "CI must install actionlint"
    assert_passed(plain.run(actionlint, *WORKFLOWS))
