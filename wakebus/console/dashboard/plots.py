"""Where the marks of the plots go. Places are percentages, so a plot fits any width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from wakebus.console.dashboard.snapshot import CANARY_RUNS, CanaryRun, Wake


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


class LatencyPlot(NamedTuple):
    dots: list[tuple[float, float, Wake]]
    levels: list[tuple[float, float]]  # each grid line's height, and its milliseconds
    oldest_age: float
    median_ms: float
    p95_ms: float


def latency_plot(wakes: Sequence[Wake]) -> LatencyPlot:
    """On a log scale, since a wake takes milliseconds and a deferred one may take hours."""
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
