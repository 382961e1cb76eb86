"""Installing and removing the units. A file is ours only while it holds what we wrote."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from wakebus.base.errors import BadUsage, Refused
from wakebus.home.location import Location
from wakebus.home.paths import Home
from wakebus.host import daemons
from wakebus.host.services import Installation
from wakebus.host.services.managers import MANAGERS

# What finds the programs, the bus, its database, GitHub and the engines' logins.
_CARRIED = re.compile(
    r"PATH|LANG|LC_\w+|TZ|CW_\w+|PG[A-Z]+|GITHUB_(TOKEN|API_URL)|XDG_\w+_HOME|PYTHONPATH"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|CLAUDE_CONFIG_DIR|CODEX_HOME"
)
_ENGINE_KEY = re.compile(r"\w+(_API_KEY|AUTH_TOKEN)")


def _environment(location: Location, named: Iterable[str], saved: dict[str, str]) -> dict[str, str]:
    """Keeps what was saved before, so that installing from another shell loses no token."""
    if missing := [name for name in named if name not in os.environ]:
        raise BadUsage(f"--env takes the name of a variable that is set, and {missing[0]} is not.")
    current = {
        name: value
        for name, value in os.environ.items()
        if _CARRIED.fullmatch(name) or name in named or name in saved
    }
    if "CW_HOME" in current:
        current["CW_HOME"] = str(location.home.path.parent)
    return saved | current | {"CW_CONFIG": str(location.config_path)}


def keys_left_out(installed: Installation) -> list[str]:
    return sorted(filter(_ENGINE_KEY.fullmatch, os.environ.keys() - installed.environment.keys()))


def plan(
    location: Location, manager_name: str, *, scheduled: bool, variables: Iterable[str]
) -> Installation:
    """Changes nothing. Refuses if a file is in the way, or the manager is out of reach."""
    home, before = location.home, Installation.of(location.home)
    manager = MANAGERS[manager_name](home, scheduled)
    files = {str(path): text for path, text in manager.files().items()}
    environment = _environment(location, variables, before.environment if before else {})
    for name, text in files.items():
        ours = (text, before and before.files.get(name))
        if Path(name).exists() and Path(name).read_text(errors="replace") not in ours:
            raise Refused(
                f"{name} is not as `cw service install` wrote it for this bus, so nothing was "
                "changed. Move it away, and keep settings of your own in a drop-in."
            )
    manager.reload()
    return Installation(manager_name, scheduled, environment, files)


def install(home: Home, planned: Installation) -> None:
    """Stops the daemons and writes the units. Sessions and the database go on."""
    uninstall(home)
    for name, text in planned.files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    planned.save(home)
    planned.manager(home).reload()


def uninstall(home: Home) -> list[str]:
    """Stops the daemons and removes the units. Returns those that were edited, which stay."""
    for daemon in ("monitor", "listener"):
        daemons.stop_daemon(home, daemon)
    installed, kept = Installation.of(home), []
    for name, text in installed.files.items() if installed else ():
        if Path(name).exists() and Path(name).read_text(errors="replace") != text:
            kept.append(name)
        else:
            Path(name).unlink(missing_ok=True)
    Installation.path(home).unlink(missing_ok=True)
    return kept
