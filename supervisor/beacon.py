"""The published beacon: the supervisor's sign of life, in the body of one issue."""

import re
from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wakebus.supervisor.text import duration, moment

PUBLISH_EVERY = timedelta(minutes=5)
CLOCK_SKEW = timedelta(minutes=2)

_Moment = Annotated[datetime, Meta(tz=True)]
_BLOCK = re.compile(r"^```json\s(.*?)^```", re.MULTILINE | re.DOTALL)


class Beacon(Struct, frozen=True):
    """Fields may be added but never changed: the cloud check may be of another release."""

    at: _Moment
    stopped: bool = False
    silent_until: _Moment | None = None
    sleeps: bool = False


def render(beacon: Beacon) -> str:
    return (
        "The wakebus supervisor rewrites this issue every few minutes to show that it is alive, "
        "and a scheduled workflow reads it. Leave it open.\n\n"
        f"```json\n{msgspec.json.encode(beacon).decode()}\n```\n"
    )


def parse(body: str) -> Beacon | None:
    block = _BLOCK.search(body)
    try:
        return msgspec.json.decode(block[1], type=Beacon) if block else None
    except msgspec.DecodeError:
        return None


def judge(beacon: Beacon | None, now: datetime, max_age: timedelta) -> tuple[bool, str]:
    """Whether the beacon is healthy, and why."""
    if beacon is None:
        return False, "The beacon is unreadable"
    if beacon.at > now + CLOCK_SKEW:
        return False, f"The beacon is dated in the future, {moment(beacon.at)}"
    if beacon.stopped:
        return True, f"The bus is stopped on purpose, as of {moment(beacon.at)}"
    if beacon.silent_until and now < beacon.silent_until:
        return True, f"Alerts are silenced until {moment(beacon.silent_until)}"
    if now - beacon.at <= max_age:
        return True, f"The beacon is {duration(max(now - beacon.at, timedelta(0)))} old"
    if beacon.sleeps:
        return True, f"The host sleeps, and has been away since {moment(beacon.at)}"
    return False, f"The supervisor has been silent since {moment(beacon.at)}"
