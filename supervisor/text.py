"""Times, as alerts and the console show them."""

from datetime import UTC, datetime

from wakebus.base.durations import spell_duration
from wakebus.supervisor.results import utc_now


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def age_of(when: datetime) -> str:
    return spell_duration(max((utc_now() - when).total_seconds(), 0))
