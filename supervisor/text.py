"""Times and lists, as alerts and the console show them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from wakebus.base.durations import spell_duration
from wakebus.supervisor.results import utc_now


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def age_of(when: datetime) -> str:
    return spell_duration(max((utc_now() - when).total_seconds(), 0))


def first_few(names: Sequence[str], count: int) -> str:
    """For a title. `count` is how many there are in all."""
    return ", ".join(names[:3]) + (f" and {count - 3} more" if count > 3 else "")
