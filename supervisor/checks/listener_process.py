"""What can be seen of a listener only on its own host: its process, and the code on disk."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypedDict

import psutil

from wakebus.base.code_version import code_version
from wakebus.home.paths import Home
from wakebus.host.daemons import find_daemon
from wakebus.supervisor.database import Host


class Inspection(TypedDict):
    run: int
    gone: bool
    frozen: bool
    stale_code: str | None


def inspect(home: Home, host: Host) -> Inspection:
    process = find_daemon(home, "listener")
    frozen = False
    if process and process.pid == host.pid:
        with suppress(psutil.Error):
            frozen = psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
    stale_code = describe_staleness(host.code, code_version())
    return Inspection(run=host.run, gone=process is None, frozen=frozen, stale_code=stale_code)


def describe_staleness(loaded: Mapping[str, Any], installed: Mapping[str, Any]) -> str | None:
    """Commits that leave the listener's code as it was do not count."""
    if loaded["digest"] == installed["digest"]:
        return None
    if loaded["commit"] and installed["commit"]:
        span = f"{loaded['commit']}..{installed['commit']}"
        count = [
            "git",
            "-C",
            installed["checkout"],
            "rev-list",
            "--count",
            "--end-of-options",
            span,
        ]
        if behind := int(subprocess.run(count, capture_output=True, text=True).stdout or 0):
            return f"is running {behind} commit{'s' * (behind > 1)} behind"
        return "is running code that has since changed in its checkout"
    if loaded["release"] != installed["release"]:
        return (
            f"is running {loaded['release']}, older than what is installed ({installed['release']})"
        )
    return "is running code older than what is installed"
