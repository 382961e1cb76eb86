"""The staleness sweep: everything that can be seen to be wrong without sending mail."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from wakebus.config.supervisor import Beacon, Sweep
from wakebus.db.connection import translated_errors
from wakebus.supervisor.results import (
    DATABASE,
    TRIGGER,
    Problem,
    Result,
    reclaiming,
    utc_now,
    waking,
)
from wakebus.supervisor.schedule import poll
from wakebus.supervisor.state import State
from wakebus.supervisor.text import duration
from wakebus.supervisor.watch import Database, Host, Watch

# How long a listener that is reconnecting or being restarted is waited for.
RECONNECT_SECONDS = 5

_RESTART = "On {}, read logs/listener.log in the bus's home, then run: cw up --restart"
_SEAT_TROUBLES = {
    "parked": ("Parked after failing to start", "Mend the cause, then run: cw resume SEAT"),
    "limit": ("At the wake limit", "If it is in a loop, run: cw stop SEAT"),
    "stale": ("No heartbeat from the session", "Run: cw stop SEAT && cw resume SEAT"),
    "unread": ("Mail is stuck unread", "See why with: cw status"),
    "inactive": ("A request is stuck in a silent session", "Look at its log, or run: cw stop SEAT"),
}


def sweep(watch: Watch) -> Result:
    limits = watch.settings.sweep
    with watch.database() as database:
        hosts = _settled_hosts(database, watch.store.read())
        trigger = database.value("trigger_trouble")
        ages = limits.session_stale_after, limits.unread_after, limits.inactive_after
        troubled = database.rows("troubled_seats", *ages)
        with translated_errors():
            query = "SELECT name, now() - sent_at FROM wakebus.beacon WHERE name = ANY (%s)"
            sent = database.connection.execute(query, [list(watch.settings.beacons)]).fetchall()

    problems = []
    if trigger:
        title = f"The trigger agent_org_bus is {trigger}"
        detail = "Without it, mail is neither checked nor announced to the listeners."
        problems.append(
            Problem(TRIGGER, title, detail, "Run: cw db migrate", hidden_by=(DATABASE,))
        )
    if not hosts:
        problems.append(Problem(waking("*"), "No listener has ever run", mend="Run: cw up"))

    now = utc_now()
    with watch.store.edit() as state:
        for host in hosts.values():
            if not host.down:
                problems += judge_host(host, limits, state.exits_seen.get(host.name, 0))
            died = not (host.connected or host.stopped or host.away) and _inspected(host, "gone")
            seen = host.run if died else host.last_unclean_run or 0
            state.exits_seen[host.name] = max(seen, state.exits_seen.get(host.name, 0))
        since = {name: state.expected_since.get(name, now) for name in watch.settings.beacons}
        state.expected_since = since

    problems += [_seat_problem(*row) for row in troubled]
    own = hosts.get(watch.location.host)
    awake_for = own.awake_for * (not own.away) if own and own.sleeps else timedelta.max
    problems += judge_beacons(watch.settings.beacons, dict(sent), since, awake_for, now)
    return Result.of(*problems)


def _settled_hosts(database: Database, state: State) -> dict[str, Host]:
    known = {incident.problem.key for incident in state.open_incidents()}
    hosts: dict[str, Host] = {}

    def are_accounted_for() -> bool:
        hosts.update(database.hosts())
        return all(
            h.connected or h.down or h.away or waking(h.name) in known for h in hosts.values()
        )

    poll(are_accounted_for, RECONNECT_SECONDS)
    return hosts


def _inspected(host: Host, fact: str) -> Any:
    """What the host's own supervisor saw of this very run of the listener."""
    inspection = host.inspection or {}
    return inspection.get(fact) if inspection.get("run") == host.run else None


def judge_host(host: Host, limits: Sweep, exit_seen: int) -> Iterator[Problem]:
    listener, restart = f"The listener on {host.name}", _RESTART.format(host.name)
    detail = f"It is pid {host.pid}."
    causes = DATABASE, waking(host.name)

    if why := _why_not_listening(host, limits):
        yield Problem(
            waking(host.name), f"{listener} {why}", detail, restart, hidden_by=(DATABASE,)
        )
    elif host.last_unclean_run and host.last_unclean_run > exit_seen:
        title = f"{listener} exited uncleanly, and has been restarted"
        detail = f"It was pid {host.last_unclean_pid}, and was killed or crashed."
        mend = f"On {host.name}, read logs/listener.log in the bus's home."
        yield Problem(waking(host.name), title, detail, mend, rank=99, hidden_by=(DATABASE,))

    if host.connected and (staleness := _inspected(host, "stale_code")):
        loaded = f"It loaded release {host.code['release']} {host.code['commit'] or ''}".strip()
        mend = f"On {host.name}, run `cw up`. It restarts the listener, and sessions go on."
        yield Problem(
            f"code:{host.name}", f"{listener} {staleness}", loaded, mend, hidden_by=causes
        )

    silent_for = host.supervisor_ago or timedelta(0)
    if not host.sleeps and silent_for > limits.watcher_stale_after:
        title = f"The supervisor on {host.name} has no heartbeat"
        detail = "It could not take over if the one that alerts went away."
        yield Problem(
            f"supervisor:{host.name}", title, detail, "Run `cw up` there.", hidden_by=causes
        )


def _why_not_listening(host: Host, limits: Sweep) -> str | None:
    if host.stopped:
        return "was stopped, but not by `cw down`"
    if not host.connected and _inspected(host, "gone"):
        return "exited uncleanly"
    if host.sleeps:
        return None
    if _inspected(host, "frozen"):
        return "is frozen"
    if not host.connected:
        return "is gone, or cannot reach the database"
    if host.heartbeat_ago > limits.watcher_stale_after:
        return "is frozen: its heartbeat has stopped"
    return None


def _seat_problem(kind: str, host: str, count: int, seats: list[str], notes: list[str]) -> Problem:
    what, mend = _SEAT_TROUBLES[kind]
    more = f" and {count - 3} more" if count > 3 else ""
    return Problem(
        f"{kind}:{host}",
        f"{what}: {', '.join(seats[:3])}{more} on {host}",
        "\n".join(f"{seat}: {note}" for seat, note in zip(seats, notes, strict=True)),
        mend,
        hidden_by=(DATABASE, TRIGGER, waking(host), reclaiming(host)),
        lingers=timedelta(minutes=1) if kind in ("unread", "stale") else timedelta(0),
    )


def judge_beacons(
    expected: Mapping[str, Beacon],
    ages: Mapping[str, timedelta],
    expected_since: Mapping[str, datetime],
    awake_for: timedelta,
    now: datetime,
) -> Iterator[Problem]:
    for name, beacon in expected.items():
        age = ages.get(name, now - expected_since[name])
        # A job whose time came while its host slept gets its grace after the waking.
        if age > beacon.every + beacon.grace and awake_for > beacon.grace:
            yield Problem(
                f"beacon:{name}",
                f"The beacon {name} " + ("is late" if name in ages else "never came"),
                f"It is expected every {duration(beacon.every)}.",
                f"Check the job that should run: cw beacon send {name}",
                hidden_by=(DATABASE,),
                lingers=beacon.grace,
            )
