"""Which checks this supervisor runs, and how often."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from wakebus.config.supervisor import GitHub
from wakebus.supervisor import alerts
from wakebus.supervisor.checks import canaries, gate, heartbeat
from wakebus.supervisor.checks.rehearsal import check as rehearsal
from wakebus.supervisor.checks.sweep import sweep
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import DATABASE, SWEEP, Result, utc_now
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.state import State
lazy from wakebus.supervisor.github_issues.cloud_check import NOT_INSTALLED, check_workflow
lazy from wakebus.supervisor.github_issues.tracker import CannotAlert, Tracker


def plan(context: Context, state: State, *, resident: bool) -> dict[str, Check]:
    sweep_every = context.settings.sweep.every
    beat = partial(heartbeat.check_database, context, resident=resident)
    # At least as often as the sweep, which uses what the heartbeat saw of the listener's process.
    checks = [Check(DATABASE, beat, min(heartbeat.EVERY, sweep_every))]
    if not state.standing_by_for:
        checks += alerts.checks(context)
        if not state.is_stopped():
            checks += [Check(SWEEP, partial(sweep, context), sweep_every, diagnosed_by=(DATABASE,))]
            checks += canaries.checks(context, state.hosts)
            checks += gate.checks(context, state, beat)
            checks += _cloud_check(context)
            checks += rehearsal.checks(context)  # last, since it waits for the others
    elif not state.is_stopped():
        checks += gate.checks(context, state, beat)
    return {check.name: check for check in checks}


def _cloud_check(context: Context) -> Iterator[Check]:
    if github := context.settings.github:
        hourly = timedelta(hours=1)
        yield Check("cloud-check", partial(_check_workflow, github), hourly, again_after=hourly / 6)


def _check_workflow(github: GitHub) -> Result:
    try:
        with Tracker(github.repo).explained() as tracker:
            return check_workflow(tracker, utc_now()) or Result("ok", NOT_INSTALLED)
    except CannotAlert:
        return Result("skipped", "GitHub is out of reach")
