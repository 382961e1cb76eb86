"""How a step is declared: its name, its bus and its seats."""

import inspect
import itertools
import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from wakebus.supervisor.checks.rehearsal.trial.bus import Bus
from wakebus.supervisor.checks.rehearsal.trial.puppets import SESSION
from wakebus.supervisor.checks.rehearsal.trial.seat import Seat

Settings = Mapping[str, Any]


class ByCase(dict[str, object]):
    """A seat's setting that has a value for each case of its step."""


@dataclass(frozen=True, eq=False)
class Setup:
    """A bus's settings. Steps that change the bus, or fill it, take turns on one of their own."""

    name: str
    settings: Settings


# Steps run side by side on this one, which also owns the Postgres.
SHARED = Setup(
    "shared",
    {
        "max_sessions": 100,
        "max_depth": 3,
        "board": "board",
        "max_turn": "3h",
        "prices": {
            "priced-model": {"input": 1, "output": 2, "cache_read": 3, "cache_write": 4},
            "plain-model": {"input": 2, "output": 0},
        },
    },
)

# Each has three digits, so that no seat's name is a part of another's.
_numbers = itertools.count(100)


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable[..., None]
    case: str
    setup: Setup
    is_last: bool
    needs_git: bool
    # By the function's parameter: the seat's name and settings.
    seats: dict[str, tuple[str, dict[str, Any]]]

    def run(self, bus: Bus) -> None:
        seats = {role: Seat.on(bus, name) for role, (name, _) in self.seats.items()}
        with bus.lend_connections():
            self.function(bus, **seats, **({"case": self.case} if self.case else {}))
            bus.dismiss(list(seats.values()))


def step(
    *,
    on: Setup = SHARED,
    each: Collection[str] = (),
    last: bool = False,
    git: bool = False,
    **settings: Settings,
) -> Callable[[Callable[..., None]], list[Step]]:
    """Makes a step of a function, which is named after its module and itself.

    The function's first parameter is the bus. With `each` there is a step for each `case`. Every
    other parameter is a new seat, by default a command whose sessions are puppets. In its
    `settings`, SEAT stands for its name and CASE for the case. A `last` step runs when no other
    does. With `git`, each seat's `dir` is a repository, with `main` and `origin/main`.
    """

    def declare(function: Callable[..., None]) -> list[Step]:
        subject = function.__module__.rpartition(".")[2]
        name = f"{subject}: {function.__name__}".replace("_", " ")
        name = re.sub(r" s\b", "'s", name)
        roles = [it for it in inspect.signature(function).parameters if it not in ("bus", "case")]
        return [
            Step(
                f"{name} ({case})" if case else name,
                *(function, case, on, last, git),
                {role: _new_seat(role, settings.get(role, {}), case) for role in roles},
            )
            for case in each or [""]
        ]

    return declare


def _new_seat(role: str, given: Settings, case: str) -> tuple[str, dict[str, Any]]:
    name = f"{role}-{next(_numbers)}"
    program = {} if given.keys() & {"human", "engine"} else {"command": SESSION}
    given = {key: it[case] if isinstance(it, ByCase) else it for key, it in given.items()}
    text = re.sub(r"\bSEAT\b", name, json.dumps(given).replace('"CASE"', json.dumps(case)))
    return name, program | json.loads(text)
