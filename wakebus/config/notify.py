"""A person's `notify`, which is a command or an Apprise URL."""

import re
from collections.abc import Iterable, Mapping

from wakebus.config.settings import Seat

_VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
_SCHEME = re.compile(r"[A-Za-z0-9][\w+.-]*://")
# A URL may use these, but they are no secrets, and no session could do without them.
_ORDINARY = {"HOME", "USER", "LOGNAME", "HOSTNAME"}


def apprise_url(seat: Seat) -> str | None:
    """As it was typed, with spaces between several. None for a command.

    No shell reads a command, so none can start with a scheme or a variable.
    """
    first = seat.notify[0] if seat.notify else ""
    is_variable = _VARIABLE.match(first) and variables_in(first)[0] not in _ORDINARY
    return " ".join(seat.notify) if is_variable or _SCHEME.match(first) else None


def variables_in(url: str) -> list[str]:
    return [braced or bare for braced, bare in _VARIABLE.findall(url)]


def url_variables(seat: Seat, source: Mapping[str, str]) -> dict[str, str]:
    """Those of `source` that the seat's URL needs."""
    return {name: source[name] for name in variables_in(apprise_url(seat) or "") if name in source}


def secret_variables(seats: Iterable[Seat]) -> set[str]:
    """The names of the variables that these seats' URLs use."""
    urls = filter(None, map(apprise_url, seats))
    return {name for url in urls for name in variables_in(url)} - _ORDINARY


def expand(url: str, environment: Mapping[str, str]) -> str:
    """Raises ValueError for a variable that is unset or empty."""
    if missing := [name for name in variables_in(url) if not environment.get(name, "").strip()]:
        raise ValueError(
            f"the variable {missing[0]} is not set. Set it where you run `cw up`, or write %24 "
            "for a $ that is part of the URL"
        )
    return _VARIABLE.sub(lambda found: environment[found[1] or found[2]].strip(), url)
