"""Handing a page to a person's `notify`, for the listener and the supervisor alike."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from wakebus.base.errors import Unreachable
from wakebus.base.processes import Process, end_family
from wakebus.base.python_command import python_module
from wakebus.base.redaction import holds_secret
from wakebus.config.notify import apprise_url, secret_variables
from wakebus.config.settings import Config, Seat
from wakebus.sessions.pages import NOTIFY_SECONDS

URL_VARIABLE = "CW_NOTIFY_WEBHOOK"


def secrets_to_hide(config: Config, environment: Mapping[str, str]) -> dict[str, str]:
    """For `redact`: the environment, with every seat's own secrets and those of each URL."""
    seats = config.seats.values()
    own = {(name, it) for seat in seats for name, it in seat.env.items() if holds_secret(name, it)}
    own |= {("SECRET", url) for url in map(apprise_url, seats) if url}
    own |= {
        ("SECRET", source[name])
        for name in secret_variables(seats)
        for source in (environment, *(seat.env for seat in seats if seat.human))
        if name in source
    }
    return {**environment, **{f"{n}_{name}": it for n, (name, it) in enumerate(own)}}


def dashboard_link(config: Config) -> str | None:
    """It holds no token: the browser's cookie lets its owner in."""
    return config.dashboard.url and f"{config.dashboard.url}/"


def deliver(
    seat: Seat, page: str, folder: Path, environment: Mapping[str, str], *, quietly: bool
) -> str:
    """Returns what was done, or raises Unreachable. `quietly` discards a command's output."""
    output = subprocess.DEVNULL if quietly else None
    if url := apprise_url(seat):
        argv, name = python_module("wakebus.sessions.pages.through_apprise"), "Apprise"
        environment = {**environment, URL_VARIABLE: url}
    else:
        argv, name = list(seat.notify), f"The notify command ({seat.notify[0]})"
    try:
        child = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE if url else output,
            cwd=folder,
            env=environment,
        )
    except OSError as error:
        raise Unreachable(f"{name} cannot be started: {error.strerror}.") from None
    with child:
        try:
            _, complaint = child.communicate(f"{page}\n".encode(), NOTIFY_SECONDS)
        except subprocess.TimeoutExpired:
            end_family(Process.of(child.pid))
            raise Unreachable(f"{name} did not finish in {NOTIFY_SECONDS}s.") from None
    if child.returncode and complaint:
        why = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise Unreachable(f"{name} did not send the page: {why}")
    if child.returncode:
        raise Unreachable(f"{name} exited with status {child.returncode}.")
    return "sent through Apprise" if url else f"ran {seat.notify[0]}"
