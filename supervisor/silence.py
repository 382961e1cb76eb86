"""Planned quiet: a timed silence, or a stop that lasts until the next `cw up`."""

from datetime import timedelta

from filelock import Timeout

from wakebus.base.errors import WakebusError
from wakebus.config.supervisor import GitHub
from wakebus.home.location import Location
from wakebus.supervisor.checks.heartbeat import share_silence
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import GITHUB, Result, utc_now
from wakebus.supervisor.state import Silence, Span
from wakebus.supervisor.store import Store
lazy from wakebus.supervisor.github_issues import publishing

LOCK_SECONDS = 20


def set_silence(context: Context, length: timedelta, reason: str) -> list[str]:
    """Replaces any earlier silence, so a length of zero ends it. Returns warnings."""
    now, warnings = utc_now(), []
    with context.store.edit() as state:
        state.silence = Silence(Span(now, now + length), reason)
    try:
        with context.database() as database:
            share_silence(context.store, database)
    except WakebusError as error:
        if len(state.hosts) > 1 or state.standing_by_for:
            warnings.append(f"Other hosts do not know yet. {error}")
    if warning := _tell_the_cloud(
        context.location, context.settings.github, sleeps=context.config.sleeps
    ):
        warnings.append(warning)
    return warnings


def announce_stop(location: Location) -> str | None:
    """For `cw down`, which needs neither the file nor the database. Returns a warning, if any."""
    try:
        with Store.of(location.home).edit() as state:
            if not state.is_stopped():
                state.stop = Span(utc_now())
        known = state.publishing
        github = GitHub(known.repo, known.assignees) if known.repo else None
        return _tell_the_cloud(location, github, sleeps=False)
    except (WakebusError, OSError) as error:
        return f"The supervisor may take this stop for an outage. {error}"


def _tell_the_cloud(location: Location, github: GitHub | None, *, sleeps: bool) -> str | None:
    store = Store.of(location.home)
    if not github or store.read().standing_by_for:
        return None
    try:
        # A frozen supervisor may hold the lock, and must not keep `cw down` from ending it.
        with store.lock(f"check-{GITHUB}").acquire(timeout=LOCK_SECONDS):
            result = publishing.publish(
                store, location.home.path.name, github.repo, github.assignees, sleeps=sleeps
            )
    except Timeout:
        result = Result("unknown", "The supervisor is busy with it.")
    return None if result.status == "ok" else f"The cloud check has not been told. {result.note}"
