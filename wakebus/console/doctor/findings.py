"""What each examination is given, and what it yields."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from wakebus.base.errors import WakebusError
from wakebus.config.settings import Config
from wakebus.db.connection import Connection, translated_errors
from wakebus.home.location import Location

Level = Literal["ok", "warning", "error", "skipped"]


class Finding(NamedTuple):
    level: Level
    message: str
    fix: str | None = None


Findings = Iterator[Finding]


class Skipped(Exception):
    """This examination needs something that an earlier one found broken."""


@dataclass
class Setup:
    """What doctor examines: this host's config, and what it has reached so far."""

    config: Config
    location: Location
    round_trip: bool
    # Each is set by the examination that shows it.
    reachable: Connection | None = None
    has_schema: bool = False

    @property
    def connection(self) -> Connection:
        if not self.reachable:
            raise Skipped("it needs the database")
        return self.reachable

    @property
    def edit(self) -> str:
        return f"$EDITOR {shlex.quote(str(self.location.config_path))}"

    def examine(self, examination: Callable[[Setup], Findings]) -> list[Finding]:
        findings: list[Finding] = []
        try:
            with translated_errors():
                findings += examination(self)
        except Skipped as why:
            findings.append(Finding("skipped", str(why)))
        except WakebusError as error:
            findings.append(Finding("error", str(error), "cw up"))
        return findings
