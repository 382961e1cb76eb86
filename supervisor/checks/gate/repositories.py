"""Which repositories are watched: those listed, and each gated one that a seat works in."""

import time
from contextlib import suppress
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path

from wakebus.client.checkouts.git import Checkout, Git, GitFailed, find_checkout
from wakebus.supervisor.context import Context
from wakebus.supervisor.state import State

_POLICY = "rfcs/policy.yaml"
# The gate may be on the default branch and not in what is checked out.
_PLACES = ("main", "master", "origin/HEAD", "origin/main", "origin/master")


def watched_repositories(context: Context, state: State, every: timedelta) -> list[Path]:
    """The plan asks twice a second, so git is asked only once in each period of `every`."""
    me = context.location.host
    indebted = frozenset(debt.repo for debt in state.debt if debt.is_in(me, debt.repo))
    return _search(context, indebted, int(time.monotonic() // every.total_seconds()))


@lru_cache(1)
def _search(context: Context, indebted: frozenset[str], period: int) -> list[Path]:
    folders = _folders_of_seats(context)
    watched = list(context.settings.repos)
    # A clone with debt stays watched, unless its folder is gone and no seat needs it.
    for repo in map(Path, sorted(indebted)):
        if repo.exists() or any(folder.is_relative_to(repo) for folder in folders):
            watched.append(repo)
    # Worktrees of one repository share its branches, so one of them is enough.
    covered = {checkout.shared_folder for repo in watched if (checkout := find_checkout(repo))}
    for checkout in dict.fromkeys(filter(None, map(find_checkout, folders))):
        if checkout.shared_folder not in covered and _is_gated(checkout):
            covered.add(checkout.shared_folder)
            watched.append(checkout.top)
    return list(dict.fromkeys(watched))


@cache
def _folders_of_seats(context: Context) -> list[Path]:
    usual = context.location.config_path.parent
    return sorted({seat.dir or usual for seat in context.config.seats.values() if not seat.human})


def _is_gated(checkout: Checkout) -> bool:
    if (checkout.top / _POLICY).exists():
        return True
    with suppress(GitFailed):
        asked = "".join(f"{place}:{_POLICY}\n" for place in _PLACES)
        found = Git(checkout.top).run("cat-file", "--batch-check=%(objecttype)", stdin=asked)
        return "blob" in found.split("\n")
    return False
