"""The cloud check, which watches the supervisor, and the supervisor's check on it in turn."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from github import GithubException
from msgspec import Struct

from wakebus.supervisor.github_issues import published_heartbeat
from wakebus.supervisor.github_issues.markdown import fence, title
from wakebus.supervisor.github_issues.tracker import Draft, Marker, Tracker
from wakebus.supervisor.results import Problem, Result
from wakebus.supervisor.text import moment

WORKFLOW = "wakebus-beacon.yml"
NOT_INSTALLED = f"{WORKFLOW} is not installed"
MAX_AGE = timedelta(minutes=35)
MUST_RUN_WITHIN = timedelta(hours=24)
# Long enough to span a few scheduled runs, which GitHub often delays.
RELAPSE_WITHIN = timedelta(hours=3)

_FIX = (
    "Nothing is watching the bus. Check that its host is up, then run `cw up` and "
    "`cw monitor --once` there. This issue closes itself once the beacon is fresh."
)


class Verdict(Struct):
    # Empty when the repository has no published heartbeat at all.
    bus: str
    healthy: bool
    why: str
    issue_url: str | None = None


def check_heartbeats(
    tracker: Tracker, now: datetime, max_age: timedelta, assignees: Sequence[str] = ()
) -> list[Verdict]:
    """Judge each bus's published heartbeat, and keep one issue open for each that is unhealthy."""
    verdicts = [
        Verdict(
            marker.bus,
            *published_heartbeat.judge(published_heartbeat.parse(issues[0].body), now, max_age),
        )
        for marker, issues in tracker.listed("beacon").items()
    ] or [Verdict("", False, f"There is no beacon in {tracker.name}")]

    outages = tracker.listed("outage")
    for verdict in verdicts:
        if verdict.healthy:
            continue
        marker = Marker("outage", verdict.bus)
        issues = outages.pop(marker, None)
        if not issues:
            recent = tracker.listed("outage", closed_since=now - RELAPSE_WITHIN)
            issues = recent.get(marker, [])[-1:]
        headline = title(f"[{verdict.bus or 'wakebus'}] {verdict.why}")
        draft = Draft(marker, headline, f"{fence(verdict.why)}\n\n{_FIX}\n")
        verdict.issue_url = tracker.put(draft, issues, assignees=assignees).html_url

    # A heartbeat that has gone missing does not count as a recovery.
    if verdicts[0].bus:
        for marker, issues in outages.items():
            text = f"The cloud check passed again at {moment(now)}.\n"
            tracker.put(Draft(marker, issues[0].title, text, is_open=False), issues)
    return verdicts


def check_workflow(tracker: Tracker, now: datetime) -> Result | None:
    """None if the workflow is not installed."""
    try:
        workflow = tracker.repo.get_workflow(WORKFLOW).complete()
    except GithubException as error:
        if error.status == 404:
            return None
        if error.status == 403:
            return Result("skipped", "the token lacks the Actions: read permission")
        raise
    if workflow.state == "deleted":
        return None
    if workflow.state != "active":
        why = f"GitHub reports it as {workflow.state}."
        fix = f"gh workflow enable {WORKFLOW} --repo {tracker.name}"
    else:
        runs = workflow.get_runs(status="success").get_page(0)
        last = max((run.created_at for run in runs), default=workflow.created_at)
        if now - last <= MUST_RUN_WITHIN:
            return Result("ok", f"{'last succeeded' if runs else 'installed'} {moment(last)}")
        why = f"It has had no successful run since {moment(last)}."
        fix = f"gh run list --workflow {WORKFLOW} --repo {tracker.name}"
    return Result.of(
        Problem(
            "cloud-check",
            "The cloud check is not running",
            f"{why} Nobody would be told if this host went away.",
            fix,
        )
    )
