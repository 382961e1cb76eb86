"""Installing and removing the units. A file is ours only while it holds what we wrote."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from wakebus.base.errors import BadUsage, Refused
from wakebus.base.redaction import holds_secret
from wakebus.home.location import Location
from wakebus.home.paths import Home
from wakebus.host import daemons
from wakebus.host.environment import differing_names, is_incidental
from wakebus.host.services import Installation
from wakebus.host.services.managers import MANAGERS

# Saved although they may hold a secret, since the bus needs them to reach its database and GitHub.
_ALWAYS_SAVED = re.compile(r"CW_\w+|PG[A-Z]+|GITHUB_TOKEN|(?i:(https?|all|no)_proxy)")
# These point at things that end with the login, so saved values would go stale.
_OF_THIS_LOGIN = {"SSH_AUTH_SOCK", "SSH_AGENT_PID", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"}
# The service manager sets its own.
_FROM_THE_MANAGER = re.compile(
    r"XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS|NOTIFY_SOCKET|WATCHDOG_\w+"
)


def _this_shell(location: Location) -> dict[str, str]:
    return {
        name: value
        for name, value in daemons.daemon_environment(location).items()
        if not is_incidental(name) and not _FROM_THE_MANAGER.fullmatch(name)
    }


def _is_saved_unasked(name: str, value: str) -> bool:
    is_plain = not holds_secret(name, value) and name not in _OF_THIS_LOGIN
    return is_plain or bool(_ALWAYS_SAVED.fullmatch(name))


def _environment(location: Location, named: Iterable[str], saved: dict[str, str]) -> dict[str, str]:
    """Keeps what was saved before, so that installing from another shell loses no token."""
    if missing := [name for name in named if name not in os.environ]:
        raise BadUsage(f"--env takes the name of a variable that is set, and {missing[0]} is not.")
    current = {
        name: value
        for name, value in _this_shell(location).items()
        if name in saved or _is_saved_unasked(name, value)
    }
    return saved | {name: os.environ[name] for name in named} | current


def left_out(installed: Installation, location: Location) -> list[str]:
    """The variables that `cw up` in this shell would give to agents, and the services do not."""
    return sorted(_this_shell(location).keys() - installed.environment.keys())


def no_longer_set(installed: Installation, location: Location) -> list[str]:
    return sorted(installed.environment.keys() - daemons.daemon_environment(location).keys())


def changed_since(installed: Installation, location: Location) -> list[str]:
    return differing_names(installed.environment, _this_shell(location))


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


def update_files(home: Home, say: Callable[[str], object]) -> bool:
    """Rewrites the files that another release wrote. True if the daemons must be restarted."""
    if not (installed := Installation.of(home)):
        return False
    manager = installed.manager(home)
    wanted = {path.name: text for path, text in manager.files().items()}
    rewritten = {}
    for name, written in installed.files.items():
        path = Path(name)
        if (text := wanted.get(path.name, written)) == written or not path.exists():
            continue
        if path.read_text(errors="replace") in (written, text):
            path.write_text(text)
            rewritten[name] = text
            say(f"Updated {name}")
        else:
            say(
                f"Warning: {name} is out of date, and was kept since it has been edited. "
                "Move it away, then run: cw service install"
            )
    if rewritten:
        manager.reload()
        installed._replace(files=installed.files | rewritten).save(home)
    return bool(rewritten)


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
