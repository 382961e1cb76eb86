"""The supervisor's memory. It is a file, so that it outlasts a restart and a database outage."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from wakebus.base.errors import Refused
from wakebus.home.paths import Home
from wakebus.supervisor.results import Problem, Status

VERSION = 1

log = logging.getLogger(__name__)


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
    # Each opening and closing is a change. A channel is behind while its count is lower.
    changes: int = 1
    notified: int = 0
    mailed: int = 0
    issue: int | None = None
    issue_url: str | None = None
    # A digest of what the issue was last made to say.
    mirrored: str = ""

    @property
    def closed_at(self) -> datetime | None:
        return self.spans[-1].end

    @property
    def is_open(self) -> bool:
        return self.closed_at is None


class Checked(Struct):
    """A check's last run."""

    status: Status
    at: datetime
    note: str = ""
    latency_ms: float | None = None
    unknowns: int = 0
    # The problems by which this check holds incidents open.
    standing: tuple[Problem, ...] = ()


class Silence(Struct):
    span: Span
    reason: str = ""


class Debt(Struct):
    repo: str
    commit: str
    reason: str
    state: str
    deadline: datetime
    mend: str
    # The incident that was open when it was committed.
    outage: str | None


class Publishing(Struct):
    beacon_issue: int | None = None
    # The repository that the issue numbers belong to.
    repo: str = ""
    not_before: datetime | None = None
    # The planned quiet that the beacon last showed.
    quiet: list[Span] = []


class Notify(Struct):
    argv: tuple[str, ...] = ()
    folder: str = ""
    env: dict[str, str] = {}


class State(Struct):
    version: int = VERSION
    checks: dict[str, Checked] = {}
    incidents: list[Incident] = []
    debt: list[Debt] = []
    silence: Silence | None = None
    publishing: Publishing = field(default_factory=Publishing)
    # When each expected beacon was first looked for.
    expected_since: dict[str, datetime] = {}
    # The newest unclean exit of each host's listener that has been reported.
    exits_seen: dict[str, int] = {}
    # The hosts that are meant to be up.
    hosts: list[str] = []
    # The rest is about this host alone, and is not handed over to another supervisor.
    stop: Span | None = None
    standing_by_for: str | None = None
    # The operator's command, as last applied.
    notify: Notify | None = None

    def latest(self, key: str) -> Incident | None:
        return next((i for i in reversed(self.incidents) if i.problem.key == key), None)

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


class Damaged(Refused):
    """The state file cannot be understood."""


class _Versioned(Struct):
    version: int


def decode(data: bytes | str) -> State:
    if msgspec.json.decode(data, type=_Versioned).version > VERSION:
        raise Refused("The supervisor's state was written by a newer wakebus. Upgrade this one.")
    return msgspec.json.decode(data, type=State)


class Store:
    """Shared by the threads and processes of one host. Readers need no lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "state.json"
        # A full disk is a common cause of an outage, so it must not stop the alert about it.
        self._unsaved: bytes | None = None

    @classmethod
    def of(cls, home: Home) -> "Store":
        return cls(home.path / "supervisor")

    def read(self) -> State:
        try:
            return decode(self._unsaved or self.path.read_bytes())
        except FileNotFoundError:
            return State()
        except msgspec.DecodeError as error:
            raise Damaged(
                f"{self.path} is damaged ({error}). `cw monitor --once` sets it aside."
            ) from error

    @contextmanager
    def edit(self) -> Iterator[State]:
        with self.lock("state"):
            try:
                state = self.read()
            except Damaged:
                kept = self.path.replace(self.path.with_suffix(".damaged"))
                log.warning("The supervisor's state was damaged. It is kept as %s.", kept)
                state = State()
            before = msgspec.json.encode(state)
            yield state
            after = msgspec.json.encode(state)
            if after != before or self._unsaved:
                self._save(after)

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Yield whether the lock was taken. The kernel frees it if its holder dies."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / f"{quote(name, safe='')}.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                taken = True
            except BlockingIOError:
                taken = False
            yield taken

    def _save(self, data: bytes) -> None:
        draft = self.path.with_suffix(".new")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        except OSError as error:
            if not self._unsaved:
                log.error("Cannot save %s, so it is held in memory: %s", self.path, error)
            self._unsaved = data
        else:
            self._unsaved = None
