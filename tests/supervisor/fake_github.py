"""A stateful GitHub on loopback, with the habits that make alerting hard."""

import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from . import github_shapes as shapes

REPO = "acme/ops"
HOST_TOKEN = "ghp_" + "madeUpHostToken0" * 2
WORKFLOW_TOKEN = "ghs_" + "madeUpJobToken00" * 2
WORKFLOW_LOGIN = "github-actions[bot]"
LOGINS = {HOST_TOKEN: "acme-host", WORKFLOW_TOKEN: WORKFLOW_LOGIN}

ROUTES = {
    "/user": "user",
    "/repos/{owner}/{repo}/issues": "issues",
    "/repos/{owner}/{repo}/issues/{issue_number}": "issue",
    "/repos/{owner}/{repo}/actions/workflows/{workflow_id}": "workflow",
    "/repos/{owner}/{repo}/actions/workflows/{workflow_id}/runs": "runs",
}


@dataclass
class Stored:
    number: int
    title: str
    body: str | None
    author: str
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    state: str = "open"
    state_reason: str | None = None
    is_pull: bool = False
    listed: bool = True
    deleted: bool = False
    updated: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass
class Call:
    login: str
    path: str
    names: dict
    query: dict
    sent: dict | None


class Failure(Exception):
    def __init__(self, status, message, headers=None):
        body = {"message": message, "documentation_url": "about:blank"}
        self.answer = status, body, headers or {}


class FakeGitHub:
    def __init__(self):
        self.issues = []
        self.requests = []
        self.violations = []
        self.list_lags = False
        self.push_access = True
        self.has_issues = True
        self.lose_answers_to_creates = 0
        self.failure = None
        self.workflow_state = None
        self.workflow_created = datetime.now(UTC)
        self.workflow_runs = []
        self.failed_workflow_runs = []
        self.former_name = None
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def environ(self, token=HOST_TOKEN):
        return {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": token, "GITHUB_REPOSITORY": REPO}

    def add(self, title, body, author, **fields):
        self.issues.append(Stored(len(self.issues) + 1, title, body, author, **fields))
        return self.issues[-1]

    def catch_up(self):
        self.list_lags = False
        for issue in self.issues:
            issue.listed = True

    def of_kind(self, kind):
        return [
            issue
            for issue in self.issues
            if issue.author in LOGINS.values()
            and (issue.body or "").startswith(f"<!-- wakebus {kind} ")
        ]

    def answer(self, method, target, token, sent):
        address = urlsplit(target)
        if self.former_name and address.path.startswith(f"/repos/{self.former_name}/"):
            moved = self.url + target.replace(f"/repos/{self.former_name}", "/repositories/1")
            body = {"message": "Moved Permanently", "url": moved}
            return 301 if method == "GET" else 307, body, {"Location": moved}
        address = address._replace(path=address.path.replace("/repositories/1", f"/repos/{REPO}"))
        query = dict(parse_qsl(address.query))
        route, match = next(
            (route, match)
            for route in ROUTES
            if (match := re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", route), address.path))
        )
        call = Call(LOGINS.get(token), address.path, match.groupdict(), query, sent)
        with self._lock:
            self.requests.append((method, address.path))
            try:
                self._admit(call)
                status, body, headers = getattr(self, f"_{method.lower()}_{ROUTES[route]}")(call)
            except Failure as failure:
                status, body, headers = failure.answer
        if shapes.DESCRIPTION.exists():
            self.violations += shapes.violations(method, route, query, sent, status, body)
        return status, body, headers

    def _admit(self, call):
        if self.failure:
            raise self.failure
        if not call.login:
            raise Failure(401, "Bad credentials")
        if call.names and "{owner}/{repo}".format(**call.names) != REPO:
            raise Failure(404, "Not Found")

    def _get_user(self, call):
        if call.login == WORKFLOW_LOGIN:
            raise Failure(403, "Resource not accessible by integration")
        return 200, shapes.profile(self.url, call.login, datetime.now(UTC)), {}

    def _get_issues(self, call):
        wanted = call.query
        found = [
            issue
            for issue in reversed(self.issues)
            if issue.listed
            and not issue.deleted
            and (self.has_issues or issue.is_pull)
            and wanted.get("state", "open") in ("all", issue.state)
            and wanted.get("creator", issue.author) == issue.author
            and wanted.get("labels") in (None, *issue.labels)
            and wanted.get("since", "") <= shapes.stamp(issue.updated)
        ]
        page, size = int(wanted.get("page", 1)), min(int(wanted.get("per_page", 30)), 100)
        following = f"{self.url}{call.path}?{urlencode(wanted | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(found) > page * size else {}
        shown = found[(page - 1) * size : page * size]
        return 200, [shapes.issue(self.url, REPO, issue) for issue in shown], headers

    def _post_issues(self, call):
        if not self.has_issues:
            raise Failure(410, "Issues are disabled for this repo")
        self._validate(call.sent)
        issue = self.add(call.sent["title"], call.sent.get("body"), call.login)
        issue.listed = not self.list_lags
        if self.push_access or call.login == WORKFLOW_LOGIN:
            issue.labels = call.sent.get("labels", [])
            issue.assignees = call.sent.get("assignees", [])
        if self.lose_answers_to_creates:
            self.lose_answers_to_creates -= 1
            raise Failure(502, "Bad Gateway")
        return 201, shapes.issue(self.url, REPO, issue), {}

    def _get_issue(self, call):
        return 200, shapes.issue(self.url, REPO, self._find(call)), {}

    def _patch_issue(self, call):
        issue = self._find(call)
        self._validate(call.sent)
        vars(issue).update(call.sent, updated=datetime.now(UTC))
        return self._get_issue(call)

    def _get_workflow(self, call):
        if not self.workflow_state:
            raise Failure(404, "Not Found")
        name, state = call.names["workflow_id"], self.workflow_state
        return 200, shapes.workflow(self.url, REPO, name, state, self.workflow_created), {}

    def _get_runs(self, call):
        runs = [shapes.workflow_run(self.url, REPO, at) for at in self.workflow_runs]
        runs += [
            shapes.workflow_run(self.url, REPO, at) | {"conclusion": "failure"}
            for at in self.failed_workflow_runs
        ]
        runs = [run for run in runs if call.query.get("status") in (None, run["conclusion"])]
        return 200, {"total_count": len(runs), "workflow_runs": runs}, {}

    def _find(self, call):
        number = int(call.names["issue_number"])
        if number > len(self.issues):
            raise Failure(404, "Not Found")
        if self.issues[number - 1].deleted or not self.has_issues:
            raise Failure(410, "This issue was deleted")
        return self.issues[number - 1]

    def _validate(self, sent):
        too_long = len(sent.get("title", "")) > 256 or len(sent.get("body", "")) > 65536
        if too_long or not set(sent.get("assignees", [])) <= set(LOGINS.values()):
            raise Failure(422, "Validation Failed")


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        sent = json.loads(data) if data else None
        status, body, headers = self.server.github.answer(self.command, self.path, token, sent)
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *_):
        pass
