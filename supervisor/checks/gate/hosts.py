"""Clones on other hosts. Each host looks at its own, and its heartbeat carries what it saw."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.supervisor.checks.gate.debt import record_debt, record_unseen_debt
from wakebus.supervisor.context import Context
from wakebus.supervisor.incidents import UNKNOWNS_THAT_FAIL
from wakebus.supervisor.results import DATABASE, Problem, Result
from wakebus.supervisor.state import Sighting
lazy from wakebus.supervisor.checks.gate.watch import Unreadable, watch_of


def exchange(context: Context, repos: Sequence[Path], beat: Callable[[], object]) -> Result:
    """A standby sends what it sees. The leader raises what the others have sent."""
    store, me = context.store, context.location.host
    before = {seen.repo: seen for seen in store.read_sightings()}
    own = [_sight(context, repo, before.get(str(repo)) or Sighting(str(repo))) for repo in repos]
    if own != [*before.values()]:
        store.save_sightings(own)
        if store.read().standing_by_for:
            with store.lock(f"check-{DATABASE}"):
                beat()  # The next one that is due may be a minute away.
    if store.read().standing_by_for:
        return Result("ok")
    try:
        with context.database() as database:
            hosts = database.hosts().values()
    except WakebusError:
        return Result("skipped", "the database is down")
    others = {
        host.name: msgspec.convert((host.inspection or {}).get("clones", []), list[Sighting])
        for host in hosts
        if host.name != me and not host.down
    }
    problems: list[Problem] = []
    for host, sightings in others.items():
        for seen in sightings:
            problems += [*record_debt(store, host, seen), *seen.problems]
            if seen.failures >= UNKNOWNS_THAT_FAIL:
                title = f"The supervisor on {host} cannot read {seen.repo}"
                fix = f"Run `cw doctor` on {host}."
                problems.append(Problem(f"clone:{host}:{seen.repo}", title, seen.error, fix))
    return Result.of(*problems, *record_unseen_debt(store, others | {me: own}))


def _sight(context: Context, repo: Path, last: Sighting) -> Sighting:
    try:
        return watch_of(context, repo).sight()
    except Unreadable as error:
        failures = min(last.failures + 1, UNKNOWNS_THAT_FAIL)
        return replace(last, failures=failures, error=redact(str(error)))
