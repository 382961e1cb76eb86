"""The canaries. Each does what real mail does, and returns its latency or raises a Miss.

A new canary is a module here, listed in BUILT_IN, and its setting in wakebus/config/supervisor.py.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from wakebus.base.errors import Refused
from wakebus.config.supervisor import Canaries
from wakebus.supervisor.checks.canaries import ack, boot, claim, reclaim, reminder, seat
from wakebus.supervisor.checks.canaries.running import Canary, run
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import DATABASE, SWEEP, Result
from wakebus.supervisor.schedule import Check

BUILT_IN = {module.CANARY.name: module.CANARY for module in (ack, boot, reminder, reclaim, claim)}


def enabled(settings: Canaries) -> list[Canary]:
    canaries = [*BUILT_IN.values(), *map(seat.canary_of, settings.seats)]
    return [canary for canary in canaries if canary.settings(settings).enabled]


def checks(context: Context, hosts: Iterable[str]) -> Iterator[Check]:
    for canary in enabled(context.settings.canaries):
        settings = canary.settings(context.settings.canaries)
        for name, host in canary.targets(hosts).items():
            yield Check(
                name,
                partial(run, context, canary, host),
                settings.every,
                limit=3 * canary.attempts * settings.grace + Check.limit,
                again_after=canary.again_after,
                diagnosed_by=(DATABASE, SWEEP),
                costs_money=canary.costs_money,
            )


def run_now(context: Context, canary: Canary) -> dict[str, Result]:
    """For `cw canary`. It runs on every host that is up, and opens no incident."""
    with context.database() as database:
        targets = canary.targets(host.name for host in database.hosts().values() if not host.down)
    if not targets:
        raise Refused("No host is up, so there is no listener to test. Run: cw up")
    with ThreadPoolExecutor(len(targets)) as pool:
        results = pool.map(partial(run, context, canary), targets.values())
        return dict(zip(targets, results, strict=True))
