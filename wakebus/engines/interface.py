"""What an engine's file provides: how to start its program, and a driver for the running one."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import Popen
from typing import ClassVar

from wakebus.base.errors import Refused
from wakebus.engines.events import Event, Json
from wakebus.engines.streams import Lines
from wakebus.mcp.server import introduction


@dataclass(frozen=True)
class Launch:
    """What the listener passes in CW_LAUNCH."""

    engine: str
    args: list[str]
    conversation: str | None
    folder: Path
    nudge_socket: str
    max_turn: float  # seconds
    approvals: bool
    instructions: str  # the MCP server's, made here so that they need not wait for the database
    # In a worktree, the folders that a commit writes to. An engine that is given any may commit.
    writable: list[str] = field(default_factory=list)

    @classmethod
    def from_environment(cls) -> Launch:
        given = json.loads(os.environ["CW_LAUNCH"])
        return cls(
            given["engine"],
            given["args"],
            given["conversation"],
            Path(given["folder"]),
            given["nudge_socket"],
            given["max_turn"],
            given["approvals"],
            introduction(os.environ["CW_SEAT"], given["role"]),
        )


class Driver(ABC):
    """Speaks with one run of an engine's program."""

    # False: it waits between model calls by itself, or it reports none. See `Pauser`.
    needs_pausing = True
    # It gives a model call's usage only when the call's tools have ended.
    reports_usage_late = False
    # False: it prints nothing while it works, so silence is no sign of trouble.
    shows_progress = True
    # False: a wake that comes during a person's turn is kept back until that turn ends.
    queues_wakes = False

    @abstractmethod
    def translate(self, message: Json) -> Iterable[Event]: ...

    def translate_text(self, line: str) -> Iterable[Event]:
        """For a line of output that is not a JSON object."""
        return ()

    def is_fragment(self, message: Json) -> bool:
        """Whether it is a piece of streamed text. Pieces are not logged: they split secrets."""
        return False

    def poll(self) -> Iterable[Event]:
        """What the program does not announce. Called after its messages, and once a second."""
        return ()

    def finish(self) -> Iterable[Event]:
        """What is left to say when the program has exited."""
        return self.poll()

    def wake(self, text: str) -> None:
        """Starts a turn. Needed only by a driver that gives `Ready`."""
        raise NotImplementedError

    def interrupt(self) -> bool:
        """Asks it to end the turn. False if it is to be killed instead, before it can run on."""
        return False


@dataclass(frozen=True)
class Run:
    """The program, started for one booted turn."""

    process: Popen[bytes]
    driver: Driver
    messages: Lines
    # Asks the program to exit, once its turn has ended.
    close: Callable[[], object]


@dataclass(frozen=True)
class Live:
    """The program, started for a person. `wait` returns its exit status."""

    wait: Callable[[], int]
    driver: Driver
    messages: Iterable[str]


class Engine(ABC):
    program: ClassVar[str]
    package: ClassVar[str]
    tested_version: ClassVar[str]
    # The first version that speaks another protocol.
    unsupported_from: ClassVar[str | None] = None
    # If the package's command only launches a native program: a pattern for it, in node_modules.
    native_in_npm: ClassVar[str | None] = None
    # Seat settings that let a booted agent edit its own folder.
    editing: ClassVar[Json] = {}
    # Files in its folder that `boot` writes to. A worktree keeps them out of git.
    wiring_files: ClassVar[tuple[str, ...]] = ()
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
    def boot(self, prompt: str, conversation: str | None) -> AbstractContextManager[Run]:
        """Starts one turn. If the driver gives `Ready`, it is handed the prompt then."""

    def interactive(self) -> AbstractContextManager[Live]:
        raise Refused(
            f"{self.program} has no interactive mode; send its seat mail with `cw handoff` instead"
        )

    @staticmethod
    def waker(agent: int, environment: Mapping[str, str]) -> Callable[[str], None] | None:
        """A way for a child of the running process `agent` to wake it, if there is one."""
        return None


class ConversationGone(Refused):
    """The conversation to resume no longer exists."""
