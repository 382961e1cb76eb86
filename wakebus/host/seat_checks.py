"""Whether this machine has the folders and programs that the seats name."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from wakebus.base.errors import BadUsage
from wakebus.config.notify import apprise_url
from wakebus.config.settings import Config
from wakebus.home.location import Location
from wakebus.host.environment import bus_environment
from wakebus.sessions.checkout_checks import check_worktrees
lazy from wakebus.sessions.pages.through_apprise import load


def check_folders(config: Config, path: Path) -> None:
    for name, seat in config.seats.items():
        if not (folder := seat.dir or path.parent).is_dir():
            raise BadUsage(f"{path}: seats.{name}.dir: {folder} is no folder. Make it, or fix dir.")
    check_worktrees(config, path)


def missing_programs(config: Config, location: Location) -> Iterator[str]:
    """A sentence for each program that is not on the PATH that sessions get, or unusable URL."""
    environment = bus_environment(location.home)
    usual_path = environment.get("PATH", os.defpath)
    for name, seat in config.seats.items():
        if url := apprise_url(seat):
            try:
                load(url, environment | seat.env)
            except ValueError as error:
                yield f"seats.{name}.notify: {error}."
            continue
        folder = seat.dir or location.config_path.parent
        for setting in ("command", "notify", "nudge"):
            if argv := getattr(seat, setting):
                program = str(folder / argv[0]) if "/" in argv[0] else argv[0]
                path = seat.env.get("PATH", usual_path)
                if program != "cw" and not shutil.which(program, path=path):
                    yield f"seats.{name}.{setting}: {program} is missing or not executable."
