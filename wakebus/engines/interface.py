"""What an engine has to provide: a headless turn, and a person's session that can be woken."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from wakebus.base.errors import Refused

Json = dict[str, Any]


@dataclass(frozen=True)
class Launch:
    """What the listener passes in CW_LAUNCH."""

    engine: str
    args: list[str]
    conversation: str | None
    folder: Path
    nudge_socket: str

    @classmethod
    def from_environment(cls) -> "Launch":
        given = json.loads(os.environ["CW_LAUNCH"])
        return cls(
            given["engine"],
            given["args"],
            given["conversation"],
            Path(given["folder"]),
            given["nudge_socket"],
        )


@dataclass
class Turn:
    """What an engine has said about one turn."""

    conversation: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    failure: str | None = None
    denied: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Ready:
    """The session can be woken from now on."""


@dataclass(frozen=True)
class Started:
    conversation: str


@dataclass(frozen=True)
class Live:
    """A person's session. `events` gives `Ready`, then `Started` and a `Turn` for each turn."""

    wait: Callable[[], int]
    wake: Callable[[str], object]
    events: Iterator[Ready | Started | Turn]
    # False: a wake that comes during a turn is kept back until that turn ends.
    queues_wakes: bool = False


class Engine(ABC):
    program: ClassVar[str]
    package: ClassVar[str]
    tested_version: ClassVar[str]
    # Seat settings that let a headless run edit its own folder.
    editing: ClassVar[Json] = {}
    # What it prints when the conversation to resume no longer exists.
    gone: ClassVar[str | None] = None
    # Variables that it bills in preference to a subscription.
    api_keys: ClassVar[tuple[str, ...]] = ()
    # Variables that it gives its children, and that would tie a new session to an outer one.
    child_variables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.environment = {
            name: value for name, value in os.environ.items() if name not in self.child_variables
        } | {"PWD": str(Path.cwd())}

    @abstractmethod
    def headless(self, prompt: str, conversation: str | None) -> tuple[list[str], str]:
        """The arguments and the standard input for one turn, wired to the bus."""

    @abstractmethod
    def read(self, event: Json, turn: Turn) -> None:
        """Note in `turn` what one event of a headless run says."""

    def retrying(self, event: Json) -> str | None:
        """The cause, if the event says that an API error has outlasted the first few retries."""
        return None

    def events(self, output: Iterable[str]) -> Iterator[Json]:
        return json_lines(output)

    def interactive(self) -> AbstractContextManager[Live]:
        raise Refused(
            f"{self.program} has no interactive mode; send its seat mail with `cw handoff` instead"
        )

    @staticmethod
    def waker(agent: int, environment: Mapping[str, str]) -> Callable[[str], None] | None:
        """A way for a child of the running process `agent` to wake it, if there is one."""
        return None


def json_lines(lines: Iterable[str]) -> Iterator[Json]:
    """The objects among `lines`. Engines and their wrappers print plain text there too."""
    for line in lines:
        if line.startswith("{"):
            try:
                yield json.loads(line)
            except json.JSONDecodeError:
                continue
