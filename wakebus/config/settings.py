"""The settings of wakebus.yaml, and how they must fit together."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from wakebus.base.durations import parse_duration
from wakebus.config.dashboard import Dashboard
from wakebus.config.schedules import Schedule
from wakebus.config.spending import Budget, Price, SendLimit
from wakebus.config.supervisor import Supervisor

# Each is a module of wakebus/engines/programs.
EngineName = Literal["claude", "codex", "opencode", "reasonix", "zulu"]


def check_name(name: str, what: str) -> None:
    """Names go into paths, doorbells and wake texts, so they are kept plain."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(
            f"{name[:80]!r} cannot be {what}. Use up to 64 letters, digits, dots, dashes and "
            "underscores, and start with a letter or digit"
        )


def _check_watched(key: str) -> None:
    if len(key.removesuffix(".error")) > 200 or not re.fullmatch(
        r"\w[\w.-]*(/\w[\w.-]*)*", key, re.ASCII
    ):
        raise ValueError(
            f"watch: {key[:80]!r} cannot be a key. Use up to 200 letters, digits, dots, dashes "
            "and underscores, with / between parts. There are no wildcards"
        )


def _check_positive(section: object, *names: str) -> None:
    for name in names:
        value = getattr(section, name)
        if value is not None and value <= value * 0:
            raise ValueError(f"{name} must be more than 0")


@dataclass(frozen=True, order=True)
class WakeLimit:
    window: timedelta
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([1-9][0-9]{0,8})\s*/\s*(.+)", text.strip())
        if not match or not (window := parse_duration(match[2])):
            raise ValueError(f"{text[:40]!r} is not a wake limit. Write it like 20/1m")
        return cls(window, int(match[1]))


@dataclass(frozen=True, slots=True)
class Seat:
    human: bool = False
    engine: EngineName | None = None
    command: tuple[str, ...] = ()
    notify: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    dir: Path | None = None
    worktree: bool = False
    base: str | None = None
    setup: tuple[str, ...] = ()
    takes_turns: bool = True
    env: dict[str, str] = field(default_factory=dict)
    role: str = ""
    nudge: tuple[str, ...] = ()
    tmux: bool = False
    fresh_when_done: bool = False
    remind_after: timedelta | None = None
    wake_limit: tuple[WakeLimit, ...] | None = None
    watch: tuple[str, ...] = ()
    send_limit: SendLimit | None = None
    budget: tuple[Budget, ...] = ()
    max_turn: timedelta | None = None
    approvals: bool = True
    renamed_from: str | None = None

    def __post_init__(self) -> None:
        kinds = [kind for kind in ("human", "engine", "command") if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError(
                "a seat needs exactly one of `engine: claude`, `command: [./agent.sh]` and "
                f"`human: true`, and this one has {' and '.join(kinds) or 'none'}"
            )
        for setting, kind in {
            "notify": "human",
            "args": "engine",
            "fresh_when_done": "engine",
            "max_turn": "engine",
            "nudge": "command",
            "tmux": "command",
        }.items():
            if getattr(self, setting) and kind not in kinds:
                raise ValueError(f"{setting} is for a seat with `{kind}`. Take it out")
        if self.human and self.wake_limit is not None:
            raise ValueError("wake_limit is for agents: no page to a person waits. Take it out")
        for setting in ("budget", "send_limit", "worktree"):
            if self.human and getattr(self, setting):
                raise ValueError(f"{setting} is for agents. Take it out")
        for setting in ("approvals", "takes_turns"):
            if not (getattr(self, setting) or self.engine):
                raise ValueError(f"{setting} is for a seat with `engine`. Take it out")
        for setting in ("base", "setup"):
            if getattr(self, setting) and not self.worktree:
                raise ValueError(f"{setting} is for a seat with `worktree: true`")
        if self.base and re.search(r"^-|[\s~^:?*\[\\]|\.\.|@\{", self.base):
            raise ValueError(f"base: {self.base[:80]!r} is not a branch's name")
        if self.budget and self.engine == "zulu":
            raise ValueError(
                "budget: zulu reports no usage, so limit it with max_turn or wake_limit"
            )
        if self.nudge and self.tmux:
            raise ValueError("nudge and tmux do the same job. Keep one")
        for name in self.env:
            if not re.fullmatch(r"(?!CW_)[^=\0]+", name):
                raise ValueError(f"env: {name!r} cannot be set here. Take it out")
        for key in self.watch:
            _check_watched(key)
        if len(self.role) > 500:
            raise ValueError("role is over the limit of 500 characters. Shorten it")
        _check_positive(self, "remind_after", "max_turn")


@dataclass(frozen=True)
class Config:
    name: str
    host: str | None = None
    database: str | None = field(default=None, repr=False)
    listen_database: str | None = field(default=None, repr=False)
    session_database: str | None = field(default=None, repr=False)
    remind_after: timedelta = timedelta(minutes=5)
    nudge_again: timedelta = timedelta(minutes=2)
    wake_limit: tuple[WakeLimit, ...] = (WakeLimit.parse("20/1m"), WakeLimit.parse("120/1h"))
    send_limit: SendLimit = field(default_factory=SendLimit)
    budget: tuple[Budget, ...] = (Budget.parse("100usd/24h"),)
    max_turn: timedelta = timedelta(hours=2)
    prices: dict[str, Price] = field(default_factory=dict)
    max_sessions: int = 16
    max_depth: int = 20
    sleeps: bool = False
    board: Path | None = None
    seats: dict[str, Seat] = field(default_factory=dict)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    dashboard: Dashboard = field(default_factory=Dashboard)
    supervisor: Supervisor = field(default_factory=Supervisor)

    def __post_init__(self) -> None:
        check_name(self.name, "the bus's name")
        if self.host is not None:
            check_name(self.host, "a host's name")
        _check_positive(
            self, "remind_after", "nudge_again", "max_sessions", "max_depth", "max_turn"
        )
        for setting in ("database", "listen_database", "session_database"):
            url = getattr(self, setting)
            if url is not None and not re.match(r"postgres(ql)?://|\w+\s*=", url):
                raise ValueError(f"{setting} must be a URL like postgresql://user@host/database")

        for name in self.schedules:
            check_name(name, "a name under schedules")
        former_names = [seat.renamed_from for seat in self.seats.values() if seat.renamed_from]
        for name in former_names:
            check_name(name, "a seat's renamed_from")
            if name == "operator" or name in self.seats or former_names.count(name) > 1:
                raise ValueError(f"renamed_from: the name {name} is still in use. Keep one")

        spellings = {"operator": "operator"}
        for name, seat in self.seats.items():
            check_name(name, "a name under seats")
            if name.lower() == "wakebus":
                raise ValueError("seats: wakebus is the sender of notices. Choose another name")
            if spellings.setdefault(name.lower(), name) != name:
                raise ValueError(
                    f"seats: {name} and {spellings[name.lower()]} differ only in case. Rename one"
                )
            if seat.worktree and (".." in name or name.endswith((".", ".lock"))):
                raise ValueError(f"seats: git allows no branch wakebus/{name}. Choose another name")
            if name == "operator" and not seat.human:
                raise ValueError("seats: operator is the built-in human. Give it `human: true`")
