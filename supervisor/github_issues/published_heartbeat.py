"""The supervisor's sign of life, in the body of one issue. The manual calls it the beacon."""

import re
from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wakebus.base.durations import spell_duration
from wakebus.supervisor.text import moment

PUBLISH_EVERY = timedelta(minutes=5)
CLOCK_SKEW = timedelta(minutes=2)

_Moment = Annotated[datetime, Meta(tz=True)]
_BLOCK = re.compile(r"^```json\s(.*?)^```", re.MULTILINE | re.DOTALL)


class PublishedHeartbeat(Struct, frozen=True):
    """Fields may be added but never changed: the cloud check may be of another release."""

    at: _Moment
    stopped: bool = False
    silent_until: _Moment | None = None
    sleeps: bool = False


def render(heartbeat: PublishedHeartbeat) -> str:
    return (
        "The wakebus supervisor rewrites this issue every few minutes to show that it is alive, "
        "and a scheduled workflow reads it. Leave it open.\n\n"
        f"```json\n{msgspec.json.encode(heartbeat).decode()}\n```\n"
    )


def parse(body: str) -> PublishedHeartbeat | None:
    block = _BLOCK.search(body)
    try:
        return msgspec.json.decode(block[1], type=PublishedHeartbeat) if block else None
    except msgspec.DecodeError:
        return None


def judge(
    heartbeat: PublishedHeartbeat | None, now: datetime, max_age: timedelta
) -> tuple[bool, str]:
    """Whether it is healthy, and why."""
    if heartbeat is None:
        return False, "The beacon is unreadable"
    if heartbeat.at > now + CLOCK_SKEW:
        return False, f"The beacon is dated in the future, {moment(heartbeat.at)}"
    if heartbeat.stopped:
        return True, f"The bus is stopped on purpose, as of {moment(heartbeat.at)}"
    if heartbeat.silent_until and now < heartbeat.silent_until:
        return True, f"Alerts are silenced until {moment(heartbeat.silent_until)}"
    if now - heartbeat.at <= max_age:
        age = spell_duration(max((now - heartbeat.at).total_seconds(), 0))
        return True, f"The beacon is {age} old"
    if heartbeat.sleeps:
        return True, f"The host sleeps, and has been away since {moment(heartbeat.at)}"
    return False, f"The supervisor has been silent since {moment(heartbeat.at)}"
