"""Pages: what a person is told through `notify`. The listener imports only this file."""

from wakebus.base.python_command import python_module
from wakebus.home.location import Location, applied_copy

# A burst of mail ends after this long without more, and lasts no longer than GATHER_SECONDS.
QUIET_SECONDS = 2
GATHER_SECONDS = 20
NOTIFY_SECONDS = 60
# After this long the listener ends a page's session, whatever it is doing.
SESSION_SECONDS = GATHER_SECONDS + NOTIFY_SECONDS + 30


def pager_command(location: Location) -> list[str]:
    return python_module(__name__, str(location.home.path), str(applied_copy(location.config_path)))
