"""Listeners that are gone or frozen, supervisors that have gone quiet, and full disks."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from wakebus.config.supervisor import Sweep
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database, Host
from wakebus.supervisor.results import DATABASE, Problem, waking
from wakebus.supervisor.schedule import poll
from wakebus.supervisor.state import State

# How long a listener that is reconnecting or being restarted is waited for.
RECONNECT_SECONDS = 5

_RESTART = "On {}, read logs/listener.log in the bus's home, then run: cw up --restart"


def problems(context: Context, hosts: Mapping[str, Host]) -> list[Problem]:
    if not hosts:
        return [Problem(waking("*"), "No listener has ever run", fix="Run: cw up", is_outage=True)]
    found: list[Problem] = []
    with context.store.edit() as state:
        state.exits_seen = {name: run for name, run in state.exits_seen.items() if name in hosts}
        for host in hosts.values():
            exit_seen = state.exits_seen.get(host.name, 0)
            if not host.down:
                found += judge_host(host, context.settings.sweep, exit_seen)
            died = not (host.connected or host.stopped or host.away) and host.inspected("gone")
            newest_exit = host.run if died else host.last_unclean_run or 0
            state.exits_seen[host.name] = max(newest_exit, exit_seen)
    return found


def settled(database: Database, state: State) -> dict[str, Host]:
    """The hosts, after a short wait for any listener that may only be reconnecting."""
    known = {incident.problem.key for incident in state.open_incidents()}
    hosts: dict[str, Host] = {}

    def are_accounted_for() -> bool:
        hosts.update(database.hosts())
        return all(
            h.connected or h.down or h.away or waking(h.name) in known for h in hosts.values()
        )

    poll(are_accounted_for, RECONNECT_SECONDS)
    return hosts


def can_act(host: Host, limits: Sweep) -> bool:
    """Whether its listener is there to do what is due. If it is not, that is the problem."""
    return host.connected and not (host.down or host.away or _why_not_listening(host, limits))


def judge_host(host: Host, limits: Sweep, exit_seen: int) -> Iterator[Problem]:
    listener, restart = f"The listener on {host.name}", _RESTART.format(host.name)
    detail = f"It is pid {host.pid}."
    causes = DATABASE, waking(host.name)

    if why := _why_not_listening(host, limits):
        if not host.connected:
            restart += f"\nIf the host is gone for good, run: cw host retire {host.name}"
        yield Problem(
            waking(host.name),
            f"{listener} {why}",
            detail,
            restart,
            hidden_by=(DATABASE,),
            is_outage=True,
        )
    elif host.last_unclean_run and host.last_unclean_run > exit_seen:
        title = f"{listener} exited uncleanly, and has been restarted"
        detail = f"It was pid {host.last_unclean_pid}, and was killed or crashed."
        fix = f"On {host.name}, read logs/listener.log in the bus's home."
        yield Problem(
            waking(host.name), title, detail, fix, rank=99, hidden_by=(DATABASE,), is_outage=True
        )

    if (free := host.inspected("little_disk")) is not None:
        yield Problem(
            f"disk:{host.name}",
            f"The disk that holds the bus's home on {host.name} is nearly full",
            f"It has {free // 1_000_000} MB free.",
            "Free some space there. `cw db prune` deletes old mail.",
        )

    silent_for = host.supervisor_ago or timedelta(0)
    if not host.sleeps and silent_for > limits.watcher_stale_after:
        title = f"The supervisor on {host.name} has no heartbeat"
        detail = "It could not take over if the one that alerts went away."
        yield Problem(
            f"supervisor:{host.name}",
            title,
            detail,
            "Run `cw up` there.",
            hidden_by=causes,
            lingers=timedelta(minutes=2),  # until its next heartbeat after an outage
        )


def _why_not_listening(host: Host, limits: Sweep) -> str | None:
    if host.stopped:
        return "was stopped, but not by `cw down`"
    if not host.connected and host.inspected("gone"):
        return "exited uncleanly"
    if host.sleeps:
        return None
    if host.inspected("frozen"):
        return "is frozen"
    if not host.connected:
        return "is gone, or cannot reach the database"
    if host.heartbeat_ago > limits.watcher_stale_after:
        return "is frozen: its heartbeat has stopped"
    return None
