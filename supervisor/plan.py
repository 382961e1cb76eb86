"""Which checks this supervisor runs, and how often."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from wakebus.config.supervisor import Canary, GitHub
from wakebus.supervisor import canaries, claim_canary, heartbeat, paging
from wakebus.supervisor.results import DATABASE, GITHUB, OPERATOR, Result, utc_now
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.state import State
from wakebus.supervisor.sweep import sweep
from wakebus.supervisor.watch import Watch

SWEEP = "sweep"


def plan(watch: Watch, state: State, *, resident: bool) -> dict[str, Check]:
    beat = partial(heartbeat.check_database, watch, resident=resident)
    # A canary's hosts and a listener's inspection come from the heartbeat.
    every = min(heartbeat.EVERY, watch.settings.sweep.every)
    checks = [Check(DATABASE, beat, every)]
    if not state.standing_by_for:
        checks += _deliveries(watch)
        if not state.is_stopped():
            checks += _of_the_bus(watch, state.hosts)
            checks += _beyond_the_bus(watch)
    return {check.name: check for check in checks}


def _of_the_bus(watch: Watch, hosts: list[str]) -> Iterator[Check]:
    settings = watch.settings
    yield Check(SWEEP, partial(sweep, watch), settings.sweep.every, diagnosed_by=(DATABASE,))

    for name in canaries.ON_EACH_HOST:
        if (canary := getattr(settings.canaries, name)).enabled:
            for host in hosts:
                run = partial(canaries.run_on_host, watch, name, host)
                yield _canary(f"{name}:{host}", run, canary)
    if settings.canaries.claim.enabled:
        yield _canary("claim", partial(claim_canary.run, watch), settings.canaries.claim)
    for seat, canary in settings.canaries.seats.items():
        if canary.enabled:
            run = partial(canaries.run_on_seat, watch, seat, canary.grace)
            yield _canary(f"seat:{seat}", run, canary, again_after=timedelta(minutes=30))


def _canary(
    name: str,
    run: Callable[[], Result],
    canary: Canary,
    again_after: timedelta = Check.again_after,
) -> Check:
    limit = 2 * canaries.ATTEMPTS * canary.grace + Check.limit
    return Check(name, run, canary.every, limit, again_after, diagnosed_by=(DATABASE, SWEEP))


def _beyond_the_bus(watch: Watch) -> Iterator[Check]:
    def debt(repo: Path) -> Result:
        from wakebus.supervisor.debt import (
            check_debt,  # GitPython does not import where git is missing.
        )

        return check_debt(watch.store, repo)

    for repo in watch.settings.repos:
        every, limit = watch.settings.sweep.every, timedelta(minutes=2)
        # Debt lasts for days, so it is not looked at more often while there is some.
        yield Check(f"debt:{repo}", partial(debt, repo), every, limit, again_after=every)
    if github := watch.settings.github:
        hourly = timedelta(hours=1)
        yield Check("cloud-check", partial(_check_workflow, github), hourly, again_after=hourly / 6)


def _check_workflow(github: GitHub) -> Result:
    from wakebus.supervisor.cloud import check_workflow
    from wakebus.supervisor.tracker import CannotAlert, Tracker

    try:
        with Tracker(github.repo).explained() as tracker:
            return check_workflow(tracker, utc_now())
    except CannotAlert:
        return Result("skipped", "GitHub is out of reach")


def _deliveries(watch: Watch) -> Iterator[Check]:
    limit = timedelta(minutes=5)
    yield Check(OPERATOR, partial(paging.page, watch), heartbeat.EVERY, limit, news=paging.has_news)
    if github := watch.settings.github:
        from wakebus.supervisor import (  # PyGithub is large, so only those who use it load it.
            beacon,
            mirror,
        )

        bus, sleeps = watch.config.name, watch.config.sleeps
        run = partial(
            mirror.publish, watch.store, bus, github.repo, github.assignees, sleeps=sleeps
        )
        yield Check(GITHUB, run, beacon.PUBLISH_EVERY, limit, news=partial(mirror.has_news, bus))
