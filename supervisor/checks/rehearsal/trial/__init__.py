"""What a step is written with: a throwaway bus, its seats, their sessions, and expectations."""

from wakebus.supervisor.checks.rehearsal.trial.bus import Bus
from wakebus.supervisor.checks.rehearsal.trial.puppets import NUDGE, SESSION, Puppet
from wakebus.supervisor.checks.rehearsal.trial.seat import Seat
from wakebus.supervisor.checks.rehearsal.trial.spending import spend
from wakebus.supervisor.checks.rehearsal.trial.step import SHARED, ByCase, Setup, Step, step
from wakebus.supervisor.checks.rehearsal.trial.waiting import (
    Background,
    becomes,
    eventually,
    has,
    lacks,
    raises,
    refused,
    same,
    within,
)

# The settings of seats.
NUDGED = {"nudge": NUDGE}
HUMAN = {"human": True}
ENGINE = {"engine": "claude"}

__all__ = [
    "ENGINE",
    "HUMAN",
    "NUDGE",
    "NUDGED",
    "SESSION",
    "SHARED",
    "Background",
    "Bus",
    "ByCase",
    "Puppet",
    "Seat",
    "Setup",
    "Step",
    "becomes",
    "eventually",
    "has",
    "lacks",
    "raises",
    "refused",
    "same",
    "spend",
    "step",
    "within",
]
