"""What systemd and launchd are given, and how each is told to start and stop it."""

import json
import os
import plistlib
import re
import shlex
import subprocess
import time
from abc import ABC, abstractmethod
from importlib.resources import files
from pathlib import Path

from wakebus.base.errors import Unreachable
from wakebus.base.python_command import python_module
from wakebus.home.paths import Home

# The listener reports every 15 s, and may first wait out a database that does not answer.
WATCHDOG_SECONDS = 90
SCHEDULE_MINUTES = 5
# The exit status of a service that was started although `cw down` has stopped the bus.
STAY_DOWN = 78


class Manager(ABC):
    """A daemon is "listener" or "monitor". Starting one also makes it start at each login."""

    def __init__(self, home: Home, scheduled: bool) -> None:
        self.home = home
        self.bus = home.path.name
        self.scheduled = scheduled

    def command(self, daemon: str, *options: str) -> list[str]:
        once = ["--once"] if daemon == "monitor" and self.scheduled else []
        return python_module("wakebus.host.services", str(self.home.path), daemon, *once, *options)

    @abstractmethod
    def files(self) -> dict[Path, str]: ...

    @abstractmethod
    def reload(self) -> None:
        """Has the manager read the files again, and fails if it is out of reach."""

    @abstractmethod
    def start(self, daemon: str) -> None: ...

    @abstractmethod
    def stop(self, daemon: str) -> None: ...

    @abstractmethod
    def has_failed(self, daemon: str) -> bool: ...


def _run(*argv: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as error:
        raise Unreachable(f"{argv[0]} cannot be run: {error.strerror}.") from None
    if check and done.returncode:
        raise Unreachable(f"`{shlex.join(argv)}` failed: {done.stderr.strip()}")
    return done


class Systemd(Manager):
    def _unit(self, daemon: str) -> str:
        kind = "timer" if daemon == "monitor" and self.scheduled else "service"
        return f"wakebus-{self.bus}-{daemon}.{kind}"

    def files(self) -> dict[Path, str]:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
        templates = {"listener.service": "listener.service", "monitor.service": "monitor.service"}
        if self.scheduled:
            templates["monitor.service"] = "monitor-once.service"
            templates["monitor.timer"] = "monitor.timer"
        return {
            folder / f"wakebus-{self.bus}-{name}": (files("wakebus.hooks") / f"wakebus-{template}")
            .read_text()
            .format(
                bus=self.bus,
                command=self._command_line(name.partition(".")[0]),
                watchdog_seconds=WATCHDOG_SECONDS,
                stay_down=STAY_DOWN,
                schedule_minutes=SCHEDULE_MINUTES,
            )
            for name, template in templates.items()
        }

    def _command_line(self, daemon: str) -> str:
        """The colon keeps $ as text. The shell is there as systemd refuses some programs' paths."""
        words = (json.dumps(word, ensure_ascii=False) for word in self.command(daemon))
        return """:/bin/sh -c 'exec "$0" "$@"' """ + " ".join(words).replace("%", "%%")

    def reload(self) -> None:
        _run("systemctl", "--user", "daemon-reload")

    def start(self, daemon: str) -> None:
        _run("systemctl", "--user", "enable", "--now", self._unit(daemon))

    def stop(self, daemon: str) -> None:
        _run("systemctl", "--user", "disable", "--now", self._unit(daemon))

    def has_failed(self, daemon: str) -> bool:
        active = _run("systemctl", "--user", "is-active", self._unit(daemon), check=False)
        return active.returncode != 0


class Launchd(Manager):
    def _label(self, daemon: str) -> str:
        return f"wakebus.{self.bus}.{daemon}"

    def _path(self, daemon: str) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self._label(daemon)}.plist"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def _target(self, daemon: str) -> str:
        return f"{self._domain}/{self._label(daemon)}"

    def files(self) -> dict[Path, str]:
        return {self._path(daemon): self._plist(daemon) for daemon in ("listener", "monitor")}

    def _plist(self, daemon: str) -> str:
        watchdog = [f"--watchdog={WATCHDOG_SECONDS}"] if daemon == "listener" else []
        job: dict[str, object] = {
            "Label": self._label(daemon),
            "ProgramArguments": self.command(daemon, *watchdog),
            "RunAtLoad": True,
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # or the agents' processor time and disk are throttled
        }
        if daemon == "monitor" and self.scheduled:
            job["StartInterval"] = SCHEDULE_MINUTES * 60
        else:
            job["KeepAlive"] = True
        return plistlib.dumps(job).decode()

    def _print(self, daemon: str) -> subprocess.CompletedProcess[str]:
        return _run("launchctl", "print", self._target(daemon), check=False)

    def reload(self) -> None:
        _run("launchctl", "print", self._domain)  # launchd reads a file only as it loads the job

    def start(self, daemon: str) -> None:
        _run("launchctl", "enable", self._target(daemon))
        if self._print(daemon).returncode:
            _run("launchctl", "bootstrap", self._domain, str(self._path(daemon)))
        else:
            _run("launchctl", "kickstart", self._target(daemon))

    def stop(self, daemon: str) -> None:
        _run("launchctl", "disable", self._target(daemon))
        if not self._print(daemon).returncode:
            _run("launchctl", "bootout", self._target(daemon))
        # bootout returns before the job has gone, and until then it cannot be loaded again.
        deadline = time.monotonic() + 30
        while not self._print(daemon).returncode:
            if time.monotonic() > deadline:
                raise Unreachable(f"launchd has not unloaded {self._label(daemon)}.")
            time.sleep(0.1)

    def has_failed(self, daemon: str) -> bool:
        job = self._print(daemon).stdout
        return "state = running" not in job and bool(re.search(r"last exit code = [1-9]", job))


MANAGERS: dict[str, type[Manager]] = {"systemd": Systemd, "launchd": Launchd}
