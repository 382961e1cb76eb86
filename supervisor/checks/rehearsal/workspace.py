"""A rehearsal's folder and environment, and removing all that it leaves.

Three things remove it. The process that made it does so as it ends. If that is killed, a detached
shell notices and runs this module. If both are killed, the next rehearsal does it.
"""

import fcntl
import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from wakebus.base.python_command import python_module
from wakebus.home.logs import relay_command
from wakebus.home.paths import Home

_PREFIX = "cw-rehearsal-"
_UNLESS_TOLD_OTHERWISE = 'exec 3<&0; { read -r _ <&3 || exec "$@"; } &'
_POSTGRES_STOP_SECONDS = 10
_LONGEST_CLEANUP_SECONDS = 30


def programs_in(folder: Path) -> Path:
    """It comes first on the PATH of the rehearsal's processes, which is how they are recognised."""
    return folder / "bin"


def _python_environment() -> dict[str, str]:
    """What it takes to run the same code as this process, and nothing else of the user's."""
    kept = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    if path := os.environ.get("PYTHONPATH"):
        folders = (str(Path(it).absolute()) for it in path.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(folders)
    return environment | {"PYTHONUSERBASE": site.getuserbase(), "PYTHONUTF8": "1"}


def environment_in(folder: Path) -> dict[str, str]:
    return _python_environment() | {
        "PATH": f"{programs_in(folder)}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "CW_HOME": str(folder / "data"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(folder),
    }


@contextmanager
def workspace() -> Iterator[Path]:
    parent = Path(tempfile.gettempdir()).resolve()
    for other in parent.glob(f"{_PREFIX}*"):
        _remove_if_abandoned(other)
    folder = parent / f"{_PREFIX}{os.urandom(4).hex()}"
    with subprocess.Popen(
        ["/bin/sh", "-c", _UNLESS_TOLD_OTHERWISE, "sh", *python_module(__name__, str(folder))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=_python_environment(),
        start_new_session=True,
    ) as shell:
        folder.mkdir(mode=0o700)
        with _locked(folder):
            try:
                programs_in(folder).mkdir()
                yield folder
            finally:
                remove(folder)
                shell.communicate(b"removed\n")


@contextmanager
def _locked(folder: Path, flags: int = 0) -> Iterator[None]:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(fd)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError), _locked(folder, fcntl.LOCK_NB):
        # One with no programs is so new that its maker has yet to lock it.
        if folder.lstat().st_uid == os.getuid() and programs_in(folder).exists():
            remove(folder)


def _processes(folder: Path) -> set[psutil.Process]:
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            path = process.environ().get("PATH", "").split(os.pathsep)
            if str(programs_in(folder)) in path:
                # Postgres's backends overwrite their environment.
                found |= {process, *(process.children() if _is_postgres(process) else ())}
            elif path == [""]:  # A log relay has none.
                *relay, logs = relay_command(folder)
                *start, log, _ = "", "", *process.cmdline()
                if start[3:] == relay[1:] and Path(log).is_relative_to(logs):
                    found.add(process)
    return found


def _is_postgres(process: psutil.Process) -> bool:
    return process.name() == "postgres"


def remove(folder: Path) -> None:
    began = time.monotonic()
    while (left := _processes(folder)) and time.monotonic() < began + _LONGEST_CLEANUP_SECONDS:
        # Killed, Postgres would leave its shared memory behind.
        is_gentle = time.monotonic() < began + _POSTGRES_STOP_SECONDS
        for process in left:
            with suppress(psutil.Error):
                quits = is_gentle and _is_postgres(process)
                process.send_signal(signal.SIGQUIT if quits else signal.SIGKILL)
        time.sleep(0.02)
    for home in (folder / "data").glob("[!.]*"):
        shutil.rmtree(Home(home).sockets, ignore_errors=True)  # elsewhere, if the path is long
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    remove(Path(sys.argv[1]))
