"""Squash settings, and the workflows that run the gate on GitHub."""

import json
import os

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


def step(name):
    steps = yaml.safe_load(WORKFLOWS[0].read_text())["jobs"]["rfcgate"]["steps"]
    return next(step["run"] for step in steps if step.get("name", "").startswith(name))


@pytest.mark.parametrize(
    ("message", "title"),
    [("Change\n\nRFC: 1", "Change (RFC 1)"), ("Fix\n\nHotfix: outage", "Hotfix: outage")],
    ids=["approved", "hotfix"],
)
def test_unreadable_settings_demand_a_title_that_would_do_under_any(repo, tmp_path, message, title):
    repo.change(message)

    def verify(title, *options):
        request = settings(None, title, allowed=None, title_from=None)
        (tmp_path / "pr.json").write_text(request)
        return repo.gate("verify", "HEAD~..HEAD", "--pull-request", tmp_path / "pr.json", *options)

    assert_refused(verify("Change"), "could not be read", "pull request's title")
    assert_passed(verify(title))
    assert_passed(verify("Change", "--squash-message", "COMMIT_MESSAGES"))


def test_the_workflow_goes_on_when_github_refuses_its_query(repo, tmp_path, program):
    repo.script(tmp_path / "bin/gh", "echo '{\"errors\": []}'; exit 1")
    (tmp_path / "bin/jq").symlink_to(program("jq"))
    repo.write(
        tmp_path / "event.json", '{"pull_request": {"title": "RFC: 1 Change", "body": null}}'
    )
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "RUNNER_TEMP": str(tmp_path)}
    env["GITHUB_EVENT_PATH"] = str(tmp_path / "event.json")
    assert_passed(repo.run("bash", "-ec", step("Read the squash"), env=env))
    repo.change("Change\n\nRFC: 1")
    request = tmp_path / "pull-request.json"
    assert_passed(repo.gate("verify", "HEAD~..HEAD", "--pull-request", request))


def test_a_templates_hotfix_line_does_not_replace_a_lost_citation(repo, tmp_path):
    (tmp_path / "pr.json").write_text(settings("PR_BODY", body="Hotfix: N/A"))
    repo.change("Change\n\nRFC: 1")
    result = repo.gate("verify", "HEAD~..HEAD", "--pull-request", tmp_path / "pr.json")
    assert_refused(result, "description with: RFC: 1")


def test_the_merge_queue_judges_a_pull_request_after_those_ahead_of_it(repo):
    repo.git("switch", "-c", "work")
    repo.change("Change\n\nRFC: 1")
    repo.git("switch", "--detach", "main")

    def queue():
        base = repo.head
        repo.git("merge", "--no-ff", "-m", "Merge pull request #5 from team/work", "work")
        env = {"BASE": base, "PROPOSED": repo.head}
        result = repo.run("bash", "-ec", step("Verify what the merge queue"), env=env)
        repo.git("reset", "--hard", base)
        return result

    assert_passed(queue(), "Approved by RFC 1")
    repo.must("close", 1)
    repo.commit("Close RFC 1")
    assert_refused(queue(), "RFC 1 is closed")


def test_the_workflows_script_refuses_a_pull_request_that_rewrites_it(repo, tmp_path):
    workflow = yaml.load(WORKFLOWS[0].read_text(), yaml.BaseLoader)
    assert list(workflow["on"]) == ["pull_request_target", "merge_group"]
    steps = workflow["jobs"]["rfcgate"]["steps"]
    python = (PROJECT / ".python-version").read_text().strip()
    given = [step["with"] for step in steps if "uses" in step]
    assert given == [{"python-version": python}, {"fetch-depth": "0"}]

    runner = repo.clone(tmp_path / "runner")
    (tmp_path / "pull-request.json").write_text(settings("COMMIT_MESSAGES"))
    repo.git("switch", "--detach")

    def run_check():
        repo.git("update-ref", "refs/pull/5/head", "HEAD")
        env = {"NUMBER": "5", "TARGET": "main", "PROPOSED": repo.head, "RUNNER_TEMP": str(tmp_path)}
        unset = {"RFCGATE_TRUST_ROOT": "", "RFCGATE_SQUASH_MESSAGE": ""}
        return runner.run("bash", "-ec", step("Verify the pull request"), env=env | unset)

    repo.change("Change\n\nRFC: 1")
    assert_passed(run_check())
    repo.change("Always pass", ".github/workflows/rfcgate.yml")
    assert_refused(run_check(), ".github/workflows/rfcgate.yml")


def test_the_workflows_pass_actionlint(plain, program):
    assert_passed(plain.run(program("actionlint"), *WORKFLOWS))
