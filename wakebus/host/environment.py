"""The environment that the bus runs in, which need not be that of the shell that asks."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

import psutil

from wakebus.config.settings import Seat
from wakebus.home.location import Location
from wakebus.home.paths import Home
from wakebus.host.daemons import find_daemon
from wakebus.host.services import Installation
from wakebus.sessions.environment import child_environment, inheritable

# These describe one terminal, login or service run, so a difference in them is no change.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|LS_COLORS|COLORTERM|COLORFGBG|WINDOW|WINDOWID|STY|GPG_TTY"
    r"|TERM(_\w+|CAP)?|TMUX(_PANE)?|SSH_(CLIENT|CONNECTION|TTY)|XDG_(SESSION_\w+|VTNR|SEAT)"
    r"|(ITERM|KITTY|WEZTERM|ALACRITTY|KONSOLE|GNOME_TERMINAL|VSCODE|WT|XPC|STARSHIP|DIRENV)_\w+"
    r"|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM|MANAGERPID|SYSTEMD_EXEC_PID"
    r"|MEMORY_PRESSURE_\w+|__CF\w+"
)


def bus_environment(home: Home) -> dict[str, str]:
    """The running listener's environment. With none running, the one that it would start with."""
    if listener := find_daemon(home, "listener"):
        with suppress(psutil.Error):
            return psutil.Process(listener.pid).environ()
    if installed := Installation.of(home):
        login = {name: os.environ[name] for name in ("HOME", "USER") if name in os.environ}
        return login | installed.environment
    return dict(os.environ)


def seat_environment(location: Location, seat: Seat) -> dict[str, str]:
    """What the seat's sessions or its `notify` command really get, less a session's identity."""
    return child_environment(location, seat, inheritable(location, bus_environment(location.home)))


def is_incidental(name: str) -> bool:
    return bool(_INCIDENTAL.fullmatch(name))


def differing_names(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    names = (name for name in one.keys() | other.keys() if one.get(name) != other.get(name))
    # Sessions get CW_CONFIG from the bus, whatever the listener's own says.
    return sorted(name for name in names if not is_incidental(name) and name != "CW_CONFIG")
