"""The `schedules:` section of wakebus.yaml."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

lazy from cronsim import CronSim, CronSimError
lazy from tzlocal import get_localzone_name

from wakebus.base.amounts import Amount
from wakebus.base.text import BODY_LIMIT

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_run(cron: str, timezone: str, after: datetime) -> datetime:
    """The first time that the cron line gives after that moment, in UTC."""
    times = CronSim(_NICKNAMES.get(cron.lower(), cron), after.astimezone(ZoneInfo(timezone)))
    # In the hour that a clock repeats, cronsim may first give a time from its earlier pass.
    return next(time for local in times if (time := local.astimezone(UTC)) > after)


def _local_timezone() -> str:
    return get_localzone_name() or "UTC"


@dataclass(frozen=True)
class Schedule:
    cron: str
    to: str
    body: str
    timezone: str = field(default_factory=_local_timezone)
    budget: Amount | None = None

    def __post_init__(self) -> None:
        if not self.body.strip() or len(self.body.encode()) > BODY_LIMIT:
            raise ValueError("body must have some text, and at most 1 MiB")
        try:
            ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError:
            raise ValueError(
                f"timezone: {self.timezone[:40]!r} is unknown. Write it like Europe/Berlin or UTC"
            ) from None
        try:
            next_run(self.cron, self.timezone, datetime.now(UTC))
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f"cron: {self.cron[:60]!r} is not a cron line ({str(error) or 'it never runs'}). "
                'Write minute, hour, day, month and weekday, like "0 2 * * *"'
            ) from None
