"""What can be seen of a listener only on its own host: its process, the code and the disk."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

import psutil

from wakebus.base.code_version import code_version
from wakebus.client.checkouts.git import Git
from wakebus.home.paths import Home
from wakebus.host.daemons import find_daemon
from wakebus.host.loaded_code import on_old_code
from wakebus.supervisor.database import Host

# A disk is nearly full when it is below both.
LITTLE_BYTES, LITTLE_FRACTION = 1_000_000_000, 0.1


class Inspection(TypedDict):
    run: int
    gone: bool
    frozen: bool
    stale_code: str | None
    on_old_code: dict[int, str]  # other processes, by pid
    behind_upstream: int
    little_disk: int | None  # the bytes that are free, if they are few


def inspect(home: Home, host: Host) -> Inspection:
    process = find_daemon(home, "listener")
    frozen = False
    if process and process.pid == host.pid:
        with suppress(psutil.Error):
            frozen = psutil.Process(process.pid).status() == psutil.STATUS_STOPPED
    installed, disk = code_version(), shutil.disk_usage(home.path)
    is_nearly_full = disk.free < min(LITTLE_BYTES, disk.total * LITTLE_FRACTION)
    return Inspection(
        run=host.run,
        gone=process is None,
        frozen=frozen,
        stale_code=describe_staleness(host.code, installed),
        on_old_code={old.pid: name for old, name in on_old_code(home).items()},
        behind_upstream=_count_commits(installed["checkout"], "HEAD..@{upstream}"),
        little_disk=disk.free if is_nearly_full else None,
    )


def _count_commits(checkout: str | None, span: str) -> int:
    """0 if git cannot tell, as for a branch with no upstream."""
    arguments = "rev-list", "--count", "--end-of-options", span
    return int((checkout and Git(Path(checkout)).attempt(*arguments)) or 0)


def describe_staleness(loaded: Mapping[str, Any], installed: Mapping[str, Any]) -> str | None:
    """Commits that leave the listener's code as it was do not count."""
    if loaded["digest"] == installed["digest"]:
        return None
    if loaded["commit"] and installed["commit"]:
        span = f"{loaded['commit']}..{installed['commit']}"
        if behind := _count_commits(installed["checkout"], span):
            return f"is running {behind} commit{'s' * (behind > 1)} behind"
        return "is running code that has since changed in its checkout"
    if loaded["release"] != installed["release"]:
        return (
            f"is running {loaded['release']}, older than what is installed ({installed['release']})"
        )
    return "is running code older than what is installed"
