"""A team whose `systemctl` never reaches this machine's own service manager."""

import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from wakebus.base.processes import Process, end_family


def main_process(team, daemon):
    record = team.folder / "user" / f"wakebus-test-{daemon}.service.pid"
    return Process.of(int(record.read_text())) if record.exists() else None


@contextmanager
def under_stand_in_systemd(team):
    (programs := team.folder / "programs").mkdir()
    stand_in = shlex.join([sys.executable, str(Path(__file__).with_name("systemctl.py"))])
    (programs / "systemctl").write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
    (programs / "systemctl").chmod(0o700)
    team.env["PATH"] = f"{programs}:{team.env['PATH']}"
    team.units = team.folder / "user/.config/systemd/user"
    try:
        yield team
    finally:
        for daemon in ("monitor", "listener"):
            if process := main_process(team, daemon):
                end_family(process, grace=0.2)
