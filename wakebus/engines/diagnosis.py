"""What `cw doctor` says about a seat's engine."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

lazy from packaging.version import Version

from wakebus import Bus
from wakebus.base.errors import Refused, TimedOut, WakebusError
from wakebus.config.settings import Config, Seat
from wakebus.engines import load
from wakebus.engines.interface import Engine
from wakebus.engines.versions import install_command, installed_version, why_unsupported
from wakebus.home.location import Location
from wakebus.host.environment import bus_environment
from wakebus.sessions.environment import inheritable


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    message: str
    fix: str | None = None


def diagnose(
    name: str, seat: Seat, round_trip: bool = False, *, inherited: Mapping[str, str] = os.environ
) -> list[Finding]:
    """`inherited` is the environment that sessions get. A round trip needs `cw up`, and is paid."""
    if seat.engine is None:
        return []
    engine = load(seat.engine)
    environment = {**inherited, **seat.env}
    program = _check_program(engine, environment)
    findings = [program, *_check_billing(engine, environment)]
    if round_trip and program.level != "error":
        findings.append(check_round_trip(name))
    return [finding._replace(message=f"{name}: {finding.message}") for finding in findings]


def _check_program(engine: type[Engine], environment: dict[str, str]) -> Finding:
    install = install_command(engine)
    path = shutil.which(engine.program, path=environment.get("PATH"))
    if path is None:
        return Finding("error", f"{engine.program} is not on the seat's PATH", install)
    try:
        version = installed_version(path, environment)
    except Refused as error:
        return Finding("error", str(error), install)
    if why := why_unsupported(engine, version):
        return Finding("error", why, install)
    message = f"{engine.program} {version} at {path}"
    if version < Version(engine.tested_version):
        return Finding("warning", f"{message} is older than {engine.tested_version}", install)
    return Finding("ok", message)


def billing_warnings(config: Config, location: Location) -> Iterator[str]:
    """For `cw up`: one line for each API key that sessions would be billed on."""
    seats_by_finding: dict[Finding, list[str]] = {}
    inherited = inheritable(location, bus_environment(location.home))
    for name, seat in config.seats.items():
        if seat.engine:
            for finding in _check_billing(load(seat.engine), inherited | seat.env):
                seats_by_finding.setdefault(finding, []).append(name)
    for finding, names in seats_by_finding.items():
        more = f" and {len(names) - 3} more" * (len(names) > 3)
        yield f"{', '.join(names[:3])}{more}: {finding.message}. {finding.fix}"


def _check_billing(engine: type[Engine], environment: dict[str, str]) -> Iterator[Finding]:
    for key in engine.api_keys:
        if environment.get(key):
            yield Finding(
                "warning",
                f"{key} is set for its sessions, so {engine.program} bills that key "
                "in place of a subscription",
                f'To use the subscription, give the seat `env: {{{key}: ""}}` and run: cw up',
            )


def check_round_trip(name: str, timeout: float = 180) -> Finding:
    word = secrets.token_hex(4)
    began = time.monotonic()
    fix = f"See `cw status`, and the log of {name}'s last session"
    try:
        with Bus.connect() as bus:
            sent = bus.handoff(name, f"A check by `cw doctor`. Do nothing but reply with: {word}")
            try:
                answer = bus.wait(sent.id, timeout=timeout)
            except TimedOut:
                bus.cancel(sent.id)  # Or it would be tried again, at a cost, until answered.
                reason = next(mate.reason for mate in bus.team() if mate.name == name)
                return Finding("error", f"no answer in {timeout:.0f}s ({reason or 'silent'})", fix)
    except WakebusError as error:
        return Finding("error", f"the round trip failed: {error}", fix)
    if word not in answer.body:
        return Finding("error", f"its answer to request {sent.id} is not what was asked for", fix)
    return Finding("ok", f"answered a request in {time.monotonic() - began:.1f}s")
