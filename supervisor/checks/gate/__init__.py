"""The supervisor's side of the gate: a check for each gated clone, and one for other hosts'.

It looks often, so that a hotfix pages within a minute. While nothing changes, a look costs one
listing of git's refs.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from wakebus.supervisor.checks.gate.hosts import exchange
from wakebus.supervisor.checks.gate.repositories import watched_repositories
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Result
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.state import State
lazy from wakebus.supervisor.checks.gate.watch import watch_of

EVERY = timedelta(seconds=20)
_LIMIT = timedelta(minutes=2)


def checks(context: Context, state: State, beat: Callable[[], object]) -> Iterator[Check]:
    every = min(EVERY, context.settings.sweep.every)
    repos, me = watched_repositories(context, state, every), context.location.host
    if not state.standing_by_for:
        for repo in repos:
            yield Check(f"debt:{repo}", partial(_look_at, context, repo), every, _LIMIT, every)
    unseen = [it for it in state.debt if not any(it.is_in(me, str(repo)) for repo in repos)]
    if unseen or set(state.hosts) - {me}:
        run = partial(exchange, context, repos, beat)
        yield Check(exchange_name(context), run, every, _LIMIT, every)


def exchange_name(context: Context) -> str:
    return f"clones:{context.location.host}"


def _look_at(context: Context, repo: Path) -> Result:
    return watch_of(context, repo).look()
