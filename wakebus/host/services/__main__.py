"""What a unit runs: a daemon with its saved environment, and the log that `cw up` would give it."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from select import select

import click

from wakebus.base.processes import exit_fd, is_readable
from wakebus.home.location import AS_APPLIED
from wakebus.home.logs import relay_command
from wakebus.home.paths import Home
from wakebus.host.daemons import remember_daemon
from wakebus.host.services import START_SECONDS, Installation, stay_down_marker
from wakebus.host.services.managers import STAY_DOWN


def _send_output_to(log: Path) -> None:
    relay = subprocess.Popen(
        relay_command(log),
        stdin=subprocess.PIPE,
        env={},
        start_new_session=True,
    )
    assert relay.stdin
    for stream in (sys.stdout, sys.stderr):
        os.dup2(relay.stdin.fileno(), stream.fileno())


def _guard(argv: list[str], home: Home, patience: float) -> int:
    """systemd's watchdog, for launchd, which has none: ends a listener that stops reporting."""
    home.create()
    address = home.sockets / "watchdog"
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as reports:
        reports.bind(str(address))
        listener = subprocess.Popen(argv, env=os.environ | {"NOTIFY_SOCKET": str(address)})
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: listener.send_signal(received))
        exited, allowed = exit_fd(listener.pid), float(START_SECONDS)
        while select([reports.fileno(), exited], [], [], allowed)[0] == [reports.fileno()]:
            reports.recv(256)
            allowed = patience
    if not is_readable(exited, 0):
        print("The listener has stopped reporting, so it is being restarted.", flush=True)
        listener.send_signal(signal.SIGABRT)
        listener.send_signal(signal.SIGCONT)
        if not is_readable(exited, 5):
            listener.kill()
    return abs(listener.wait())


@click.command()
@click.argument("folder", type=Path)
@click.argument("daemon", type=click.Choice(["listener", "monitor"]))
@click.option("--once", is_flag=True)
@click.option("--watchdog", type=float)
def run(folder: Path, daemon: str, once: bool, watchdog: float | None) -> None:
    home = Home(folder)
    if not (installed := Installation.of(home)):
        raise click.UsageError(f"{Installation.path(home)} is missing. Run: cw service install")
    if stay_down_marker(home, daemon).exists():
        sys.exit(STAY_DOWN)
    os.environ.update(installed.environment | {AS_APPLIED: "1"})
    _send_output_to(home.logs / f"{daemon}.log")
    os.chdir(Path(os.environ["CW_CONFIG"]).parent)
    # With faulthandler, a watchdog's SIGABRT leaves the place where it was stuck in the log.
    argv = [sys.executable, "-P", "-X", "faulthandler", "-m", "wakebus"]
    argv += ["listen"] if daemon == "listener" else ["monitor", *["--once"] * once]
    if watchdog:
        sys.exit(_guard(argv, home, watchdog))
    if daemon == "monitor" and not once:  # so that `cw down` can end it without the manager
        remember_daemon(home, daemon, os.getpid())
    os.execv(argv[0], argv)


if __name__ == "__main__":
    run()
