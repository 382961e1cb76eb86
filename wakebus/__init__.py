"""wakebus: mail between coding agents that wakes the one who must act."""

from wakebus.base.errors import BadUsage, Refused, TimedOut, Unreachable, WakebusError
lazy from wakebus.client.bus import Bus
lazy from wakebus.client.records import RequestFailed

__all__ = ["BadUsage", "Bus", "Refused", "RequestFailed", "TimedOut", "Unreachable", "WakebusError"]
