"""Expected failures. Each message names the cause and the fix; each class has an exit status."""


class WakebusError(Exception):
    exit_status = 1


class Refused(WakebusError):
    """The bus will not do this, and trying again will not help."""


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

    def __init__(self, cause: object, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".rstrip())
        self.cause = str(cause)
