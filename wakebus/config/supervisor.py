"""The `supervisor:` section of wakebus.yaml."""

import re
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path

BEACON_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def _require_positive(section: object, *names: str) -> None:
    for name in names:
        if getattr(section, name) <= timedelta(0):
            raise ValueError(f"{name} must be longer than 0s")


@dataclass(frozen=True)
class GitHub:
    """Where incidents and the published heartbeat go. Its token is in the environment."""

    repo: str
    assignees: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", self.repo):
            raise ValueError(f"repo must look like owner/name, not {self.repo!r}")


@dataclass(frozen=True)
class Canary:
    every: timedelta = timedelta(minutes=30)
    grace: timedelta = timedelta(seconds=20)
    enabled: bool = True

    def __post_init__(self) -> None:
        _require_positive(self, "every", "grace")


@dataclass(frozen=True)
class AckCanary(Canary):
    every: timedelta = timedelta(minutes=15)
    grace: timedelta = timedelta(seconds=8)


@dataclass(frozen=True)
class SeatCanary(Canary):
    """A request to a real agent, which costs money on each run."""

    every: timedelta = timedelta(hours=6)
    grace: timedelta = timedelta(minutes=5)


@dataclass(frozen=True)
class Canaries:
    ack: AckCanary = AckCanary()
    boot: Canary = Canary()
    claim: Canary = Canary()
    reminder: Canary = Canary()
    reclaim: Canary = Canary()
    seats: dict[str, SeatCanary] = field(default_factory=dict)

    @classmethod
    def built_in(cls) -> list[str]:
        return [setting.name for setting in fields(cls) if isinstance(setting.default, Canary)]


@dataclass(frozen=True)
class Sweep:
    every: timedelta = timedelta(minutes=1)
    late_after: timedelta = timedelta(seconds=45)
    no_worker_after: timedelta = timedelta(minutes=1)
    old_session_after: timedelta = timedelta(hours=2)
    session_stale_after: timedelta = timedelta(seconds=150)
    watcher_stale_after: timedelta = timedelta(minutes=5)
    unread_after: timedelta = timedelta(minutes=15)
    inactive_after: timedelta = timedelta(hours=2)

    def __post_init__(self) -> None:
        _require_positive(self, *vars(self))


@dataclass(frozen=True)
class Rehearsal:
    """It also runs whenever the code has changed, and before `cw up` deploys new code."""

    every: timedelta = timedelta(hours=24)
    enabled: bool = True

    def __post_init__(self) -> None:
        _require_positive(self, "every")


@dataclass(frozen=True)
class Beacon:
    """A scheduled job that is expected to run `cw beacon send NAME`."""

    every: timedelta
    grace: timedelta = timedelta(minutes=5)

    def __post_init__(self) -> None:
        _require_positive(self, "every")


@dataclass(frozen=True)
class Supervisor:
    github: GitHub | None = None
    canaries: Canaries = Canaries()
    sweep: Sweep = Sweep()
    rehearsal: Rehearsal = Rehearsal()
    beacons: dict[str, Beacon] = field(default_factory=dict)
    # Checkouts under rfcgate to watch, besides those that seats work in.
    repos: tuple[Path, ...] = ()
    # A failure this soon after a recovery reopens the same incident.
    relapse_within: timedelta = timedelta(hours=1)

    def __post_init__(self) -> None:
        for name in self.beacons:
            if not BEACON_NAME.fullmatch(name):
                raise ValueError(
                    f"beacons: {name!r} is not a beacon name; "
                    "use up to 64 letters, digits, dots, dashes and underscores"
                )
