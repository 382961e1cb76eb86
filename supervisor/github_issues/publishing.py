"""Keeping GitHub in step with the state: one issue for each incident, and the heartbeat."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from wakebus.supervisor.github_issues import published_heartbeat
from wakebus.supervisor.github_issues.markdown import fence, title
from wakebus.supervisor.github_issues.tracker import CannotAlert, Draft, Marker, Tracker
from wakebus.supervisor.results import GITHUB, SWEEP, Problem, Result, utc_now
from wakebus.supervisor.state import Incident, Publishing, State
from wakebus.supervisor.store import Store
from wakebus.supervisor.text import moment


def draft_of(bus: str, incident: Incident) -> Draft:
    problem = incident.problem
    history = [
        f"- Began {moment(span.start)}" + (f", ended {moment(span.end)}" if span.end else "")
        for span in incident.spans
    ]
    parts = [fence(f"{problem.title}\n\n{problem.detail}".strip()), "\n".join(history)]
    if incident.is_open:
        if problem.fix:
            parts.append(f"**What to do**\n\n{fence(problem.fix)}")
        parts.append(
            "The supervisor closes this issue once the problem is gone, and reopens it if it is "
            "closed sooner. `cw silence 2h` holds that off."
        )
    marker = Marker("incident", bus, problem.key)
    return Draft(marker, title(f"[{bus}] {problem.title}"), "\n\n".join(parts), incident.is_open)


def is_behind(bus: str, incident: Incident) -> bool:
    # An incident about GitHub itself goes only to the other channels.
    return incident.problem.key != GITHUB and incident.issue_digest != _digest(
        draft_of(bus, incident)
    )


def has_news(bus: str, state: State) -> bool:
    behind = any(is_behind(bus, incident) for incident in state.incidents)
    return behind or state.publishing.quiet != state.quiet_spans()


def publish(
    store: Store, bus: str, repo: str, assignees: Sequence[str] = (), *, sleeps: bool = False
) -> Result:
    """Bring the issues and the heartbeat up to date. The caller holds the lock named GITHUB."""
    now = utc_now()
    with store.edit() as state:
        adopt_repo(state, repo)
        state.publishing.assignees = tuple(assignees)  # for `cw down`, which reads no config
    if state.publishing.not_before and now < state.publishing.not_before:
        until = moment(state.publishing.not_before)
        return Result("unknown", f"GitHub's rate limit is reached. Alerts wait until {until}.")
    try:
        with Tracker(repo).explained() as tracker:
            publish_incidents(tracker, store, bus, now, assignees)
            publish_heartbeat(tracker, store, bus, now, sleeps=sleeps)
    except CannotAlert as error:
        with store.edit() as state:
            state.publishing.not_before = error.until
        if not error.lasting:
            return Result("unknown", str(error))
        problem = Problem(GITHUB, "Alerts do not reach GitHub", str(error))
        return Result("failing", str(error), (problem,))
    return Result("ok", f"published to {repo}")


def adopt_repo(state: State, repo: str) -> None:
    """Forget the issue numbers of another repository: here they are other people's issues."""
    if state.publishing.repo != repo:
        for incident in state.incidents:
            incident.issue = incident.issue_url = None
        state.publishing = Publishing(repo=repo)


def publish_incidents(
    tracker: Tracker, store: Store, bus: str, now: datetime, assignees: Sequence[str] = ()
) -> None:
    state = store.read()
    listed = tracker.listed("incident")
    for incident in state.incidents:
        draft = draft_of(bus, incident)
        is_latest = incident is state.latest(incident.problem.key)
        issues = listed.pop(draft.marker, []) if is_latest else []
        if is_latest:
            # A lagging list may still show an earlier incident's issue as open.
            taken = {other.issue for other in state.incidents if other is not incident}
            issues = [issue for issue in issues if issue.number not in taken]
        in_doubt = incident.is_open and incident.issue and not state.is_quiet(now)
        strays = any(issue.number != incident.issue for issue in issues)
        if not (is_behind(bus, incident) or in_doubt or strays):
            continue
        issue = tracker.put(draft, issues, incident.issue, assignees)
        incident.issue = issue.number
        with store.edit() as fresh:
            for same in fresh.incidents:
                if same.id == incident.id:
                    same.issue, same.issue_url = issue.number, issue.html_url
                    same.issue_digest = _digest(draft)

    # The issues that are left come from a state that was lost. They close once every check passes.
    others = [checked for name, checked in state.checks.items() if name != GITHUB]
    if SWEEP in state.checks and all(checked.status == "ok" for checked in others):
        for marker, issues in listed.items():
            if marker.bus == bus:
                text = issues[0].body.partition("\n")[2]
                tracker.put(Draft(marker, issues[0].title, text, is_open=False), issues)


def publish_heartbeat(
    tracker: Tracker, store: Store, bus: str, now: datetime, *, sleeps: bool = False
) -> None:
    state = store.read()
    silence = state.silence.span if state.silence and state.silence.span.covers(now) else None
    sign = published_heartbeat.PublishedHeartbeat(
        at=now.replace(microsecond=0),
        stopped=state.is_stopped(),
        silent_until=silence.end if silence else None,
        sleeps=sleeps,
    )
    draft = Draft(
        Marker("beacon", bus), title(f"[{bus}] wakebus beacon"), published_heartbeat.render(sign)
    )
    listed = tracker.listed("beacon").get(draft.marker, [])
    issue = tracker.put(draft, listed, state.publishing.heartbeat_issue, state.publishing.assignees)
    with store.edit() as fresh:
        fresh.publishing.heartbeat_issue = issue.number
        fresh.publishing.quiet = state.quiet_spans()


def _digest(draft: Draft) -> str:
    return hashlib.sha256(f"{draft.title}\n{draft.body}".encode()).hexdigest()[:16]
