"""A forked runner's clock cannot be moved, so a second runner takes its session over."""

import subprocess

import psutil

from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.trial import Puppet, Seat
from wakebus.supervisor.checks.rehearsal.trial.puppets import WITH_SKIPPING_CLOCK


def take_over_with_skipping_clock(
    seat: Seat, **variables: str
) -> tuple[Puppet, psutil.Process, subprocess.Popen[bytes]]:
    """For a claude that is booting. Returns it, its runner, now suspended, and the new runner."""
    engine = Claude(seat).puppet
    forked = psutil.Process(engine.pid).parent()
    assert forked
    forked.suspend()
    runner = subprocess.Popen(
        [*WITH_SKIPPING_CLOCK, "wakebus.engines"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        cwd=engine.folder,
        env=engine.env | variables,
    )
    return engine, forked, runner
