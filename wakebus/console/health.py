"""Health is that the canaries passed recently, not that a process exists."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wakebus.base.durations import spell_duration
from wakebus.config.supervisor import Canaries, Canary
from wakebus.console.status import HostStatus, Verdict
from wakebus.supervisor.canaries import ATTEMPTS, ON_EACH_HOST


class CanaryRun(NamedTuple):
    age: float
    status: str
    stage: str | None
    latency_ms: float | None


# By canary and host, oldest first.
Runs = dict[tuple[str, str | None], list[CanaryRun]]


def _expected(
    canaries: Canaries, hosts: Iterable[HostStatus]
) -> Iterator[tuple[str, str | None, Canary]]:
    """Not the canaries of real seats, which are rightly skipped while the seat is at work."""
    for host in hosts:
        if host.state == "listening":
            yield from ((name, host.host, getattr(canaries, name)) for name in ON_EACH_HOST)
    yield "claim", None, canaries.claim


def canary_trouble(canaries: Canaries, hosts: Iterable[HostStatus], runs: Runs) -> Verdict | None:
    """None if each canary passed its last run, and has missed no more than one turn since."""
    expected = [it for it in _expected(canaries, hosts) if it[2].enabled]
    if not expected:
        return Verdict("warning", "Every canary is turned off, so nothing shows that waking works")
    troubles = []
    for name, host, canary in expected:
        which = f"The {name} canary" + (f" on {host}" if host else "")
        judged = [run for run in runs.get((name, host), []) if run.status != "skipped"]
        allowed = 2 * canary.every + ATTEMPTS * canary.grace
        if not judged:
            troubles.append(Verdict("warning", f"{which} has not passed yet"))
        elif (last := judged[-1]).status != "ok":
            troubles.append(Verdict("bad", f"{which} failed at the {last.stage} stage"))
        elif last.age > allowed.total_seconds():
            troubles.append(Verdict("warning", f"{which} last ran {spell_duration(last.age)} ago"))
    return min(troubles, key=lambda trouble: trouble.tone != "bad", default=None)
