"""GitHub issues, through PyGithub.

Creating an issue has no idempotency key and lists lag behind writes, so exactly one issue cannot
be promised. Instead each issue opens with a marker, we look hard before creating, and later
duplicates are closed in favour of the lowest number. Anyone can copy a marker: it counts only
with our label or from a trusted author.
"""

import itertools
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Literal
from urllib.parse import quote, unquote, urljoin, urlsplit

import requests
from github import Auth, Consts, Github, GithubException, RateLimitExceededException
from github.Issue import Issue

from wakebus.base.errors import Unreachable
from wakebus.base.redaction import redact
from wakebus.supervisor.results import utc_now

Kind = Literal["incident", "beacon", "outage", "test"]

_MARKER = re.compile(r"<!-- wakebus (\w+) (\S*) (\S*) -->")
_GONE = (404, 410)
_MOST_PROBES = 30

log = logging.getLogger(__name__)


class CannotAlert(Unreachable):
    """GitHub did not take the alert. `lasting` means that a person has to fix something."""

    def __init__(self, why: str, *, lasting: bool = False, until: datetime | None = None) -> None:
        super().__init__(redact(why))
        self.lasting = lasting
        self.until = until


@dataclass(frozen=True)
class Marker:
    kind: Kind
    bus: str
    key: str = ""

    def __str__(self) -> str:
        return f"<!-- wakebus {self.kind} {quote(self.bus)} {quote(self.key, safe='/:')} -->"


@dataclass(frozen=True)
class Draft:
    """What an issue should say."""

    marker: Marker
    title: str
    text: str
    is_open: bool = True

    @property
    def body(self) -> str:
        return f"{self.marker}\n{self.text}"


class Tracker:
    """One repository's issues. Use it inside `explained()`, and from one thread."""

    def __init__(
        self, repo: str, *, authors: Sequence[str] = (), environ: Mapping[str, str] = os.environ
    ) -> None:
        github_token = (environ.get("CW_GITHUB_TOKEN") or environ.get("GITHUB_TOKEN") or "").strip()
        if not github_token:
            raise CannotAlert(
                f"There is no token for {repo}. Set CW_GITHUB_TOKEN to one that may write issues.",
                lasting=True,
            )
        self.name = repo
        self._url = (environ.get("GITHUB_API_URL") or Consts.DEFAULT_BASE_URL).rstrip("/")
        address = urlsplit(self._url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise CannotAlert("GITHUB_API_URL must be an http or https URL.", lasting=True)
        self._github = Github(
            auth=Auth.Token(github_token),
            base_url=self._url,
            per_page=100,
            lazy=True,
            # PyGithub's own retry repeats a POST that was stored, and sleeps through rate limits.
            retry=None,
            seconds_between_requests=0,
            # GitHub asks for a second between writes. A server on this machine is not GitHub.
            seconds_between_writes=0 if address.hostname == "127.0.0.1" else 1,
        )
        self.repo = self._github.get_repo(repo)
        self._given_authors = authors

    @contextmanager
    def explained(self) -> Iterator[Tracker]:
        try:
            yield self
        except GithubException as error:
            raise _explain(error, self.name) from error
        except requests.RequestException as error:
            why = f"{self._url} did not answer ({type(error).__name__}). It will be tried again."
            raise CannotAlert(why) from error
        finally:
            self._github.close()

    def get(self, number: int) -> Issue | None:
        try:
            return self.repo.get_issue(number).complete()
        except GithubException as error:
            if error.status in _GONE:
                return None
            raise

    def listed(self, kind: Kind, closed_since: datetime | None = None) -> dict[Marker, list[Issue]]:
        """Our open issues of one kind (or the recently closed ones), lowest number first."""
        filters = {"state": "closed", "since": closed_since} if closed_since else {}
        lists = [self.repo.get_issues(labels=[_label(kind)], **filters)]  # type: ignore[arg-type]
        lists += [self.repo.get_issues(creator=a, **filters) for a in self._authors]  # type: ignore[arg-type]
        found: dict[Marker, list[Issue]] = {}
        for _, issue in sorted({i.number: i for i in itertools.chain(*lists)}.items()):
            if marker := self._marker_of(issue, kind):
                found.setdefault(marker, []).append(issue)
        return found

    def put(
        self,
        draft: Draft,
        listed: Sequence[Issue],
        number: int | None = None,
        assignees: Sequence[str] = (),
    ) -> Issue:
        """Make one issue say this. `listed` carry its marker; `number` is the one it had last."""
        if number is not None and number not in (issue.number for issue in listed):
            known = self.get(number)
            # An issue that was moved to another repository answers from there, by a new number.
            if known and known.number == number:
                listed = [*listed, known]
        candidates = listed or self._just_created(draft.marker) or [self._create(draft, assignees)]
        issue, *duplicates = sorted(candidates, key=lambda issue: issue.number)
        state = "open" if draft.is_open else "closed"
        if issue.state != state:
            reason = "reopened" if draft.is_open else "completed"
            issue.edit(title=draft.title, body=draft.body, state=state, state_reason=reason)
        elif (issue.title, issue.body) != (draft.title, draft.body):
            issue.edit(title=draft.title, body=draft.body)
        for duplicate in duplicates:
            if duplicate.state == "open":
                body = f"Duplicate of #{issue.number}."
                duplicate.edit(body=body, state="closed", state_reason="duplicate")
        return issue

    def _create(self, draft: Draft, assignees: Sequence[str]) -> Issue:
        label = _label(draft.marker.kind)
        fields = {"title": draft.title, "body": draft.body, "labels": [label]}
        try:
            issue = self._post_issue(fields | {"assignees": list(assignees)})
        except GithubException as error:
            if error.status != 422 or not assignees:
                raise
            log.warning("GitHub would not assign %s; check their access.", ", ".join(assignees))
            return self._create(draft, ())
        if label not in (given.name for given in issue.labels):
            log.warning(
                "GitHub dropped the label from %s, as it does without push access. "
                "Grant that, or give the cloud check `--author %s`.",
                issue.html_url,
                issue.user.login,
            )
        return issue

    def _post_issue(self, fields: Mapping[str, object]) -> Issue:
        """A renamed repository answers a POST with 307, which PyGithub would take for success."""
        requester = self._github.requester
        post = partial(requester.requestJsonAndCheck, "POST", input=fields)
        headers, answer = post(f"{self.repo.url}/issues")
        if "number" not in (answer or {}) and "location" in headers:
            # Only the path is taken, so the token goes to no other server.
            path = urlsplit(headers["location"]).path
            headers, answer = post(urljoin(self._url, path))
        if "number" not in (answer or {}):
            raise CannotAlert(f"GitHub opened no issue in {self.name}.{_its_words(answer)}")
        return Issue(requester, headers, answer, completed=True)

    def _just_created(self, marker: Marker) -> list[Issue]:
        """Find what the lists do not show yet, by reading on past the newest number they know."""
        issues = list(self.repo.get_issues(state="all").get_page(0))
        newest = max((issue.number for issue in issues), default=0)
        for number in range(newest + 1, newest + 1 + _MOST_PROBES):
            if (issue := self.get(number)) is None:
                break
            issues.append(issue)
        return [
            issue
            for issue in issues
            if issue.state == "open" and self._marker_of(issue, marker.kind) == marker
        ]

    def _marker_of(self, issue: Issue, kind: Kind) -> Marker | None:
        match = _MARKER.match(issue.body or "")
        # Asking PyGithub for `pull_request` would cost a request for each real issue.
        if not match or match[1] != kind or issue.html_url.split("/")[-2] == "pull":
            return None
        labelled = _label(kind) in (label.name for label in issue.labels)
        if labelled or (issue.user and issue.user.login.lower() in self._authors):
            return Marker(kind, unquote(match[2]), unquote(match[3]))
        return None

    @cached_property
    def _authors(self) -> set[str]:
        authors = {author.lower() for author in self._given_authors}
        try:
            authors.add(self._github.get_user().login.lower())
        except GithubException as error:
            # The token of a workflow or an app has no user. Its labels are never dropped.
            if error.status not in (403, 404) or _limited_until(error):
                raise
        return authors


def _label(kind: Kind) -> str:
    return f"wakebus-{kind}"


def _limited_until(error: GithubException) -> datetime | None:
    headers = error.headers or {}
    if error.status not in (403, 429):
        return None
    if "retry-after" in headers:
        return utc_now() + timedelta(seconds=int(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
        return datetime.fromtimestamp(int(headers["x-ratelimit-reset"]), UTC)
    if error.status == 429 or isinstance(error, RateLimitExceededException):
        return utc_now() + timedelta(minutes=1)
    return None


def _its_words(answer: object) -> str:
    """GitHub's own message, which often names the cause, as the end of one of ours."""
    if not (isinstance(answer, dict) and answer.get("message")):
        return ""
    errors = answer.get("errors") or []
    details = [it.get("message") if isinstance(it, dict) else it for it in errors]
    said = "; ".join(str(part) for part in (answer["message"], *details) if part)
    return f" GitHub says: {' '.join(said.split())[:500]}"


def _explain(error: GithubException, repo: str) -> CannotAlert:
    said = _its_words(error.data)
    if until := _limited_until(error):
        return CannotAlert(f"GitHub's rate limit is reached. Alerts wait.{said}", until=until)
    fixes = {
        401: "GitHub rejected the token. Set CW_GITHUB_TOKEN to a valid one.",
        403: f"The token may not write issues in {repo}. Give it the Issues: write permission.",
        404: f"GitHub has no repository {repo} that the token can see. Check the name and token.",
        410: f"Issues are disabled in {repo}. Turn them on in its settings, or name another.",
    }
    if error.status in fixes:
        return CannotAlert(fixes[error.status] + said, lasting=True)
    return CannotAlert(f"GitHub answered {error.status}. It will be tried again.{said}")
