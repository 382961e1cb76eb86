"""Durations as people write them: 500ms, 45s, 5m, 24h, 7d."""

import re
from datetime import timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = 3650 * 86400


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)\s*(ms|s|m|h|d)", text.strip())
    if not match:
        raise ValueError(
            f"{text[:40]!r} is not a duration. Write it like 500ms, 45s, 5m, 24h or 7d"
        )
    seconds = float(match[1]) * _SECONDS[match[2]]
    if seconds > _LONGEST:
        raise ValueError(f"{text[:40]!r} is longer than the limit of 3650d")
    return timedelta(seconds=seconds)


def spell_duration(seconds: float) -> str:
    """Exact where that is short, as for a setting. Otherwise rounded to a readable number."""
    ms = round(seconds * 1000)
    sizes = {unit: round(_SECONDS[unit] * 1000) for unit in "dhms"}
    large = [unit for unit, size in sizes.items() if ms >= 2 * size]
    exact = [
        unit
        for unit, size in sizes.items()
        if ms % size == 0 and 0 < ms // size < 200 and (unit != "d" or unit in large)
    ]
    for unit in exact or large:
        return f"{(ms + sizes[unit] // 2) // sizes[unit]}{unit}"
    return f"{ms}ms"
