"""Where the marks of the plots go. Places are percentages, so a plot fits any width."""

import math
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from wakebus.base.amounts import Amount
from wakebus.client.bus import Bus
from wakebus.client.spending import BudgetStatus
from wakebus.console.dashboard.snapshot import CANARY_RUNS, CanaryRun
from wakebus.db.calls import call

WAKES = 200
SPEND_STEPS = 120
DAY = 86400


class Bar(NamedTuple):
    x: float
    width: float
    height: float
    run: CanaryRun


def canary_bars(runs: Sequence[CanaryRun]) -> list[Bar]:
    """The newest is at the right. A pass is as high as it was slow, and a miss is full height."""
    slowest = max((run.latency_ms or 0 for run in runs), default=0) or 1
    slot = 100 / CANARY_RUNS
    return [
        Bar(
            slot * place,
            slot * 0.7,
            100 if run.latency_ms is None else 15 + 70 * run.latency_ms / slowest,
            run,
        )
        for place, run in enumerate(runs, CANARY_RUNS - len(runs))
    ]


class Wake(NamedTuple):
    mail: int
    seat: str
    how: str
    age: float
    latency_ms: float


class LatencyPlot(NamedTuple):
    dots: list[tuple[float, float, Wake]]
    levels: list[tuple[float, float]]  # each grid line's height, and its milliseconds
    oldest_age: float
    median_ms: float
    p95_ms: float


def latency_plot(bus: Bus) -> LatencyPlot | None:
    """On a log scale, since a wake takes milliseconds and a deferred one may take hours."""
    wakes = [Wake(*row) for row in call(bus.caller.connection, "list_wake_latencies", [WAKES])]
    if not wakes:
        return None
    latencies = sorted(max(wake.latency_ms, 0.1) for wake in wakes)
    lowest = math.floor(math.log10(latencies[0]))
    highest = max(math.ceil(math.log10(latencies[-1])), lowest + 2)
    oldest_age = max(1.0, *(wake.age for wake in wakes))

    def height(latency_ms: float) -> float:
        return 100 * (highest - math.log10(max(latency_ms, 0.1))) / (highest - lowest)

    def percentile(fraction: float) -> float:
        return latencies[math.ceil(fraction * len(latencies)) - 1]

    return LatencyPlot(
        [(100 * (1 - wake.age / oldest_age), height(wake.latency_ms), wake) for wake in wakes],
        [(height(10.0**power), 10.0**power) for power in range(lowest, highest + 1)],
        oldest_age,
        percentile(0.5),
        percentile(0.95),
    )


class SpendPlot(NamedTuple):
    budget: BudgetStatus | None
    spent: Amount  # in the window that ends now
    window: float
    oldest_age: float
    spent_line: str  # as the points of an SVG polyline
    limit_line: str
    levels: list[tuple[float, Amount]]


def spend_plot(bus: Bus, budget: BudgetStatus | None) -> SpendPlot:
    """What the budget's sliding window held at each moment. With none, the bus's last day."""
    unit = budget.unit if budget else "usd"
    window = (budget and budget.window) or DAY
    arguments = [(budget and budget.seat) or "", unit, timedelta(seconds=window), SPEND_STEPS]
    ages, spent, added = zip(
        *call(bus.caller.connection, "spend_over_time", arguments), strict=True
    )
    limits = [budget.limit - budget.added + more for more in added] if budget else []
    top = max(*spent, *limits) or Decimal(1)

    def line(values: Sequence[Decimal]) -> str:
        return " ".join(
            f"{100 * step / SPEND_STEPS:.2f},{100 - 100 * value / top:.2f}"
            for step, value in enumerate(values)
        )

    marked = limits[-1] if limits else top
    marks = (marked, marked / 2, Decimal(0))
    levels = [(float(100 - 100 * mark / top), Amount(unit, mark)) for mark in marks]
    now = Amount(unit, spent[-1])
    return SpendPlot(budget, now, window, ages[0], line(spent), line(limits), levels)
