"""Expected failures. Each message names the cause and the mend; each class has an exit status."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wakebus.records import Mail


class WakebusError(Exception):
    exit_status = 1


class Refused(WakebusError):
    """The bus will not do this, and trying again will not help."""


class RequestFailed(Refused):
    """A request that was waited for ended without an answer."""

    def __init__(self, message: str, mail: "Mail") -> None:
        super().__init__(message)
        self.mail = mail


class Replaced(Refused):
    """Another listener has taken over this one's host."""


class BadUsage(WakebusError):
    """The command line or the config file is wrong."""

    exit_status = 2


class TimedOut(WakebusError, TimeoutError):
    exit_status = 3


class Unreachable(WakebusError):
    """Something that is needed does not answer. Trying again may help."""

    exit_status = 4
