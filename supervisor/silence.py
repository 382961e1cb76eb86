"""Planned quiet: a timed silence, or a stop that lasts until the next `cw up`."""

from datetime import timedelta

from wakebus.base.errors import WakebusError
from wakebus.home.location import Location
from wakebus.supervisor.heartbeat import share_silence
from wakebus.supervisor.results import GITHUB, Result, utc_now
from wakebus.supervisor.schedule import poll
from wakebus.supervisor.state import Silence, Span, Store
from wakebus.supervisor.watch import Watch

LOCK_SECONDS = 20


def set_silence(watch: Watch, length: timedelta, reason: str) -> list[str]:
    """Replaces any earlier silence, so a length of zero ends it. Returns warnings."""
    now, warnings = utc_now(), []
    with watch.store.edit() as state:
        state.silence = Silence(Span(now, now + length), reason)
    try:
        with watch.database() as database:
            share_silence(watch.store, database)
    except WakebusError as error:
        if len(state.hosts) > 1 or state.standing_by_for:
            warnings.append(f"Other hosts do not know yet. {error}")
    repo = watch.settings.github.repo if watch.settings.github else ""
    if warning := _tell_the_cloud(watch.location, repo, sleeps=watch.config.sleeps):
        warnings.append(warning)
    return warnings


def announce_stop(location: Location) -> str | None:
    """For `cw down`, which needs neither the file nor the database. Returns a warning, if any."""
    try:
        with Store.of(location.home).edit() as state:
            if not state.is_stopped():
                state.stop = Span(utc_now())
        return _tell_the_cloud(location, state.publishing.repo, sleeps=False)
    except (WakebusError, OSError) as error:
        return f"The supervisor may take this stop for an outage. {error}"


def _tell_the_cloud(location: Location, repo: str, *, sleeps: bool) -> str | None:
    store = Store.of(location.home)
    if not repo or store.read().standing_by_for:
        return None
    from wakebus.supervisor import mirror

    def publish() -> Result | None:
        with store.lock(f"check-{GITHUB}", wait=False) as taken:
            bus = location.home.path.name
            return mirror.publish(store, bus, repo, sleeps=sleeps) if taken else None

    # A frozen supervisor may hold the lock, and must not keep `cw down` from ending it.
    result = poll(publish, LOCK_SECONDS) or Result("unknown", "The supervisor is busy with it.")
    return None if result.status == "ok" else f"The cloud check has not been told. {result.note}"
