"""wakebus: mail between coding agents that wakes the one who must act."""

from typing import TYPE_CHECKING

from wakebus.base.errors import BadUsage, Refused, TimedOut, Unreachable, WakebusError

if TYPE_CHECKING:
    from wakebus.client.bus import Bus
    from wakebus.client.records import RequestFailed

__all__ = ["BadUsage", "Bus", "Refused", "RequestFailed", "TimedOut", "Unreachable", "WakebusError"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `cw --help` does not pay for psycopg.
    if name == "Bus":
        from wakebus.client.bus import Bus

        return Bus
    if name == "RequestFailed":
        from wakebus.client.records import RequestFailed

        return RequestFailed
    raise AttributeError(f"module 'wakebus' has no attribute {name!r}")
