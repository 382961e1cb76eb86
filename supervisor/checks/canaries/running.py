"""What a canary is, and running one: its attempts, its record and the problem that it reports."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta

from wakebus.config import supervisor as config
from wakebus.supervisor.checks.canaries.attempt import Attempt, Excused
from wakebus.supervisor.checks.canaries.stages import Miss
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import ALTERED, DATABASE, TRIGGER, Problem, Result, waking
from wakebus.supervisor.schedule import Check


@dataclass(frozen=True)
class Canary:
    name: str
    # Returns the latency, or raises a Miss.
    attempt: Callable[[Attempt], timedelta]
    settings: Callable[[config.Canaries], config.Canary]
    # True if it tests a listener. Otherwise it runs once for the bus.
    on_each_host: bool = True
    # The real agent's seat that it asks, if any.
    seat: str | None = None
    attempts: int = 2
    again_after: timedelta = Check.again_after

    @property
    def costs_money(self) -> bool:
        return self.seat is not None

    def targets(self, hosts: Iterable[str]) -> dict[str, str | None]:
        """The host of each of its checks, by the check's name."""
        if self.on_each_host:
            return {f"{self.name}:{host}": host for host in hosts}
        return {self.name: None}


def run(context: Context, canary: Canary, host: str | None) -> Result:
    grace = canary.settings(context.settings.canaries).grace
    began, misses = time.monotonic(), []
    with context.database() as database:
        if canary.seat:
            host = database.value("host_of_agent", canary.seat)
        for _ in range(canary.attempts):
            if host and (seen := database.hosts().get(host)) and (seen.away or seen.down):
                return Result("skipped", f"{host} is {'down' if seen.down else 'away'}")
            try:
                with closing(Attempt(context, database, host, grace)) as attempt:
                    latency_ms = round(canary.attempt(attempt).total_seconds() * 1000, 2)
            except Excused as excuse:
                return Result("skipped", str(excuse))
            except Miss as error:
                misses.append(error)
            else:
                database.rows("record_canary", canary.name, host, None, latency_ms, None)
                return Result("ok", latency_ms=latency_ms)
        # A stage that one attempt got past is not the broken one.
        miss = max(misses, key=lambda miss: miss.stage.rank)
        took = timedelta(seconds=time.monotonic() - began)
        status = database.value("record_canary", canary.name, host, miss.stage.name, None, took)
    if status == "skipped":
        return Result("skipped", f"{host} may be asleep or stopping ({miss})")
    note = f"failed at the {miss.stage.name} stage: {miss}"
    return Result("failing", note, (_problem(canary, host or "", miss, note),))


def _problem(canary: Canary, host: str, miss: Miss, note: str) -> Problem:
    """Keyed by the stage, so that canaries that fail at the same stage share an incident."""
    stage = miss.stage
    key, title, fix, *more_causes = (
        part.format(host=host, canary=canary.name)
        for part in (stage.key, stage.title, stage.fix, *stage.hidden_by)
    )
    causes = DATABASE, TRIGGER, ALTERED, waking(host), *more_causes
    return Problem(
        key,
        title,
        f"The {canary.name} canary {note}",
        fix,
        stage.rank,
        hidden_by=tuple(cause for cause in causes if cause != key),
        is_outage=not canary.seat or stage.rank < stage.OWN_RANK,
    )
