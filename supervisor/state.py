"""The supervisor's memory. It is a file, so that it outlasts a restart and a database outage."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct, field

from wakebus.base.errors import Refused
from wakebus.base.processes import Process
from wakebus.supervisor.results import Problem, Status

VERSION = 2
# How long a supervisor keeps the lead without a heartbeat. One that a timer starts keeps it from
# one run to the next.
RESIDENT_LEASE, SCHEDULED_LEASE = timedelta(minutes=3), timedelta(minutes=20)


class Span(Struct):
    start: datetime
    end: datetime | None = None

    def covers(self, moment: datetime) -> bool:
        return self.start <= moment and (self.end is None or moment < self.end)


class Incident(Struct):
    id: str
    problem: Problem
    # One span for the first failure, and one for each recent relapse.
    spans: list[Span]
    # Each opening and closing is a change.
    changes: int = 1
    # By channel: the number of the last change that it was told of.
    delivered: dict[str, int] = {}
    issue: int | None = None
    issue_url: str | None = None
    # A digest of what the issue was last made to say.
    issue_digest: str = ""

    @property
    def closed_at(self) -> datetime | None:
        return self.spans[-1].end

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    def is_news_to(self, channel: str) -> bool:
        return self.delivered.get(channel, 0) < self.changes


class Checked(Struct):
    """A check's last run."""

    status: Status
    at: datetime
    note: str = ""
    latency_ms: float | None = None
    unknowns: int = 0
    # The problems that it last found. Each keeps its incident open.
    standing: tuple[Problem, ...] = ()
    # What it looked at has changed since, so it is due at once.
    is_outdated: bool = False


class Silence(Struct):
    span: Span
    reason: str = ""


class Debt(Struct):
    repo: str
    commit: str
    reason: str
    state: str
    deadline: datetime
    fix: str
    # The incident that was open when it was committed.
    outage: str | None
    # The gate's name for the edit, which a rebase or a cherry-pick keeps.
    change: str = ""
    is_hotfix: bool = True
    detail: str = ""
    when: datetime | None = None
    # Where `repo` is. Empty in a state that an older wakebus wrote.
    host: str = ""

    def is_in(self, host: str, repo: str) -> bool:
        return self.repo == repo and self.host in (host, "")


class Sighting(Struct):
    """What a host last saw in one of its gated clones."""

    repo: str
    owed: list[Debt] = []
    # The change that each settled commit makes.
    settled: dict[str, str] = {}
    # The commits that approved retro-RFCs name.
    retros: list[str] = []
    problems: list[Problem] = []
    # How many looks in a row have failed since, and why the last one did.
    failures: int = 0
    error: str = ""


class Publishing(Struct):
    heartbeat_issue: int | None = None
    # The repository that the issue numbers belong to.
    repo: str = ""
    assignees: tuple[str, ...] = ()
    not_before: datetime | None = None
    # The planned quiet that the published heartbeat last showed.
    quiet: list[Span] = []


class State(Struct):
    version: int = VERSION
    checks: dict[str, Checked] = {}
    incidents: list[Incident] = []
    debt: list[Debt] = []
    # The commits whose debt has been seen settled in any repository.
    settled: list[str] = []
    silence: Silence | None = None
    publishing: Publishing = field(default_factory=Publishing)
    # When each expected beacon was first looked for.
    expected_since: dict[str, datetime] = {}
    # The newest unclean exit of each host's listener that has been reported.
    exits_seen: dict[str, int] = {}
    # The hosts that are meant to be up.
    hosts: list[str] = []
    # The alert channels that are set up.
    channels: list[str] = []
    # The rest is about this host alone, and is not handed over to another supervisor.
    stop: Span | None = None
    standing_by_for: str | None = None
    # The long-running supervisor, until a single pass runs after its death.
    resident: Process | None = None

    def latest(self, key: str) -> Incident | None:
        return next((i for i in reversed(self.incidents) if i.problem.key == key), None)

    def use_channels(self, names: list[str]) -> None:
        """A channel that has just been set up is told of open incidents, and not of past ones."""
        for name in set(names) - set(self.channels):
            for incident in self.incidents:
                if not incident.is_open:
                    incident.delivered[name] = incident.changes
        self.channels = names

    def open_incidents(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_open]

    def quiet_spans(self) -> list[Span]:
        return [span for span in (self.stop, self.silence and self.silence.span) if span]

    def is_stopped(self) -> bool:
        return self.stop is not None and self.stop.end is None

    def is_failing(self, check: str) -> bool:
        return check in self.checks and self.checks[check].status == "failing"

    def is_quiet(self, now: datetime) -> bool:
        return any(span.covers(now) for span in self.quiet_spans())


class _Versioned(Struct):
    version: int


def decode(data: bytes | str) -> State:
    version = msgspec.json.decode(data, type=_Versioned).version
    if version > VERSION:
        raise Refused("The supervisor's state was written by a newer wakebus. Upgrade this one.")
    if version < VERSION:
        return msgspec.convert(_from_version_1(msgspec.json.decode(data)), State)
    return msgspec.json.decode(data, type=State)


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    outages = ("database", "trigger", "sending", "waking", "reminder", "reclaim", "claim")
    try:
        incidents = old.get("incidents", [])
        problems = [incident["problem"] for incident in incidents]
        problems += [it for last in old["checks"].values() for it in last.get("standing", [])]
        for problem in problems:
            problem["is_outage"] = problem["key"].partition(":")[0] in outages
        for item in (*problems, *old.get("debt", [])):
            item["fix"] = item.get("mend", "")
        for it in incidents:
            it["delivered"] = {"inbox": it.get("mailed", 0), "notify": it.get("notified", 0)}
            it["issue_digest"] = it.get("mirrored", "")
        publishing = old.get("publishing", {})
        publishing["heartbeat_issue"] = publishing.get("beacon_issue")
    except (AttributeError, KeyError, TypeError) as error:
        raise msgspec.ValidationError(f"it is not a state of version 1: {error}") from None
    return old | {"version": VERSION, "channels": ["inbox", "notify"]}
