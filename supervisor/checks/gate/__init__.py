"""The supervisor's side of the gate: one check for each gated repository.

It looks often, so that a hotfix pages within a minute. While nothing changes, a look costs one
listing of git's refs. Modules that need rfcgate are imported lazily, since GitPython fails to
import where git is missing.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from wakebus.supervisor.checks.gate.repositories import watched_repositories
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Result
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.state import State

EVERY = timedelta(seconds=20)
_LIMIT = timedelta(minutes=2)


def checks(context: Context, state: State) -> Iterator[Check]:
    every = min(EVERY, context.settings.sweep.every)
    for repo in watched_repositories(context, state, every):
        yield Check(f"debt:{repo}", partial(_look_at, context, repo), every, _LIMIT, every)


def _look_at(context: Context, repo: Path) -> Result:
    from wakebus.supervisor.checks.gate.watch import watch_of

    return watch_of(context, repo).look()
