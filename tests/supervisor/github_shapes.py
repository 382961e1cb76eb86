"""The JSON that GitHub sends, and a check of it against GitHub's OpenAPI description."""

import functools
import json
from pathlib import Path

from openapi_schema_validator import OAS30Validator

TOOLS = Path(__file__).parents[2] / ".tools"
DESCRIPTION = TOOLS / "openapi/node_modules/@octokit/openapi/generated/api.github.com.json"

USER_LINKS = (
    "avatar events followers following gists html organizations received_events repos starred "
    "subscriptions"
)
REPO_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks html issue_comment "
    "issue_events issues keys labels languages merges milestones notifications pulls releases "
    "stargazers statuses subscribers subscription tags teams trees"
)


def stamp(when):
    return when and f"{when:%Y-%m-%dT%H:%M:%SZ}"


def resource(url, links, **fields):
    linked = {f"{name}_url": f"{url}/{name}" for name in links.split()}
    return {"id": 1, "node_id": "node", "url": url, **linked, **fields}


def user(base, login):
    fields = {"login": login, "gravatar_id": None, "site_admin": False, "type": "User"}
    return resource(f"{base}/users/{login}", USER_LINKS, **fields)


def profile(base, login, created):
    blanks = dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"])
    counts = dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0)
    times = dict.fromkeys(["created_at", "updated_at"], stamp(created))
    return user(base, login) | blanks | counts | times | {"user_view_type": "public"}


def label(base, name):
    return resource(f"{base}/labels/{name}", "", name=name, color="ededed", default=False)


def issue(base, repo, stored):
    page = f"{base}/{repo}/{'pull' if stored.is_pull else 'issues'}/{stored.number}"
    shape = resource(
        f"{base}/repos/{repo}/issues/{stored.number}",
        "comments events labels repository",
        html_url=page,
        number=stored.number,
        title=stored.title,
        body=stored.body,
        state=stored.state,
        user=user(base, stored.author),
        labels=[label(base, name) for name in stored.labels],
        assignee=None,
        assignees=[user(base, login) for login in stored.assignees],
        milestone=None,
        locked=False,
        comments=0,
        created_at=stamp(stored.updated),
        updated_at=stamp(stored.updated),
        closed_at=stamp(stored.updated) if stored.state == "closed" else None,
    )
    if stored.state_reason:
        shape["state_reason"] = stored.state_reason
    if stored.is_pull:
        shape["pull_request"] = dict.fromkeys(["url", "html_url", "diff_url", "patch_url"], page)
    return shape


def workflow(base, repo, name, state, created):
    times = dict.fromkeys(["created_at", "updated_at"], stamp(created))
    url = f"{base}/repos/{repo}/actions/workflows/{name}"
    return resource(url, "html badge", name=name, path=name, state=state, **times)


def workflow_run(base, repo, created):
    repository = resource(
        f"{base}/repos/{repo}",
        REPO_LINKS,
        name=repo.split("/")[1],
        full_name=repo,
        owner=user(base, repo.split("/")[0]),
        description=None,
        fork=False,
        private=True,
    )
    return resource(
        f"{base}/repos/{repo}/actions/runs/1",
        "html jobs logs check_suite cancel rerun artifacts workflow",
        **dict.fromkeys(["head_branch", "head_commit", "pull_requests"]),
        **dict.fromkeys(["display_title", "head_sha", "path"], "x"),
        **dict.fromkeys(["created_at", "updated_at"], stamp(created)),
        event="schedule",
        status="completed",
        conclusion="success",
        run_number=1,
        workflow_id=1,
        repository=repository,
        head_repository=repository,
    )


@functools.cache
def description():
    return json.loads(DESCRIPTION.read_bytes())


def follow(node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return description()["components"][section][name]


def mismatches(holder, value):
    schema = follow(holder)["content"]["application/json"]["schema"]
    validator = OAS30Validator({"allOf": [schema], "components": description()["components"]})
    return [error.message[:300] for error in validator.iter_errors(value)]


def violations(method, route, query, sent, status, answer):
    """How one exchange departs from the description."""
    operation = description()["paths"][route][method.lower()]
    known = {follow(parameter)["name"] for parameter in operation.get("parameters", [])}
    found = [f"unknown parameter {name}" for name in query if name not in known]
    if sent is not None:
        found += mismatches(operation["requestBody"], sent)
    if str(status) in operation["responses"]:
        found += mismatches(operation["responses"][str(status)], answer)
    elif status < 400:
        found.append(f"undocumented status {status}")
    return [f"{method} {route}: {violation}" for violation in found]
