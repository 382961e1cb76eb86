"""The environment of the programs that the bus runs: sessions, nudges and `notify`."""

import os
from collections.abc import Mapping

from wakebus.config.settings import Seat
from wakebus.db.connection import parse_url
from wakebus.home.location import Location

# Set for a person's `notify` command. What that leaves running, such as a browser, is not ended.
NOTIFY_MARK = "CW_NOTIFY"

# What would let a session act as the owner or as the supervisor.
_WITHHELD = {"GITHUB_TOKEN", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSSLKEY"}
# What belongs to the listener's own service.
_WITHHELD |= {"NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"}


def inheritable(location: Location, source: Mapping[str, str]) -> dict[str, str]:
    """`source` without the bus's own variables, and without the owner's credentials."""
    owner_urls = {location.url, location.listen_url}
    secrets = owner_urls | {source.get("CW_GITHUB_TOKEN"), source.get("GITHUB_TOKEN")}
    secrets |= {f":{word}@" for url in owner_urls if (word := parse_url(url).get("password"))}
    inherited = {
        name: value
        for name, value in source.items()
        if name not in _WITHHELD
        and not name.startswith("CW_")
        and not any(secret in value for secret in secrets if secret)
    }
    if "CW_HOME" in source:
        inherited["CW_HOME"] = str(location.home.path.parent)
    return inherited


def child_environment(
    location: Location, seat: Seat, inherited: Mapping[str, str]
) -> dict[str, str]:
    """What every program of the seat gets. A session also gets its identity: see `Launcher`."""
    environment = {**inherited, **seat.env, "CW_CONFIG": str(location.config_path)}
    environment["PATH"] = f"{location.home.bin}{os.pathsep}{environment.get('PATH', os.defpath)}"
    if seat.human:
        environment[NOTIFY_MARK] = "1"
    return environment
