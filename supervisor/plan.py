"""Which checks this supervisor runs, and how often."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from wakebus.config.supervisor import GitHub
from wakebus.supervisor import alerts
from wakebus.supervisor.checks import canaries, heartbeat
from wakebus.supervisor.checks.rehearsal import check as rehearsal
from wakebus.supervisor.checks.sweep import sweep
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import DATABASE, SWEEP, Result, utc_now
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.state import State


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
            checks += _beyond_the_bus(context)
            checks += rehearsal.checks(context)  # last, since it waits for the others
    return {check.name: check for check in checks}


def _beyond_the_bus(context: Context) -> Iterator[Check]:
    for repo in context.settings.repos:
        every, limit = context.settings.sweep.every, timedelta(minutes=2)
        # Debt lasts for days, so it is not looked at more often while there is some.
        run = partial(_check_debt, context, repo)
        yield Check(f"debt:{repo}", run, every, limit, again_after=every)
    if github := context.settings.github:
        hourly = timedelta(hours=1)
        yield Check("cloud-check", partial(_check_workflow, github), hourly, again_after=hourly / 6)


def _check_debt(context: Context, repo: Path) -> Result:
    # Imported here, since GitPython fails to import where git is missing.
    from wakebus.supervisor.checks.debt import check_debt

    return check_debt(context.store, repo)


def _check_workflow(github: GitHub) -> Result:
    from wakebus.supervisor.github_issues.cloud_check import NOT_INSTALLED, check_workflow
    from wakebus.supervisor.github_issues.tracker import CannotAlert, Tracker

    try:
        with Tracker(github.repo).explained() as tracker:
            return check_workflow(tracker, utc_now()) or Result("ok", NOT_INSTALLED)
    except CannotAlert:
        return Result("skipped", "GitHub is out of reach")
