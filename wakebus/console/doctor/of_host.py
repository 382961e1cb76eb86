"""Examinations of the file, the daemons, the engines, the alerts and the gate."""

import shlex
import sys
from typing import Any

from wakebus.base.errors import BadUsage
from wakebus.console.doctor.findings import Finding, Findings, Level, Setup, Skipped
from wakebus.console.health import supervisor_absence
from wakebus.console.signatures import gated_repositories
from wakebus.engines import diagnosis
from wakebus.home.location import Location, applied_config, applied_copy
from wakebus.host.daemons import find_daemon
from wakebus.host.environment import bus_environment, seat_environment
from wakebus.host.seat_checks import check_folders, missing_programs
from wakebus.supervisor.alerts import channels_of
from wakebus.supervisor.alerts.inbox import Inbox
from wakebus.supervisor.checks.listener_process import inspect
from wakebus.supervisor.checks.sweep.deploys import judge_code
from wakebus.supervisor.checks.sweep.hosts import judge_host
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.overview import overview
from wakebus.supervisor.results import utc_now
lazy from rfcgate import api
lazy from wakebus.supervisor.github_issues.cloud_check import NOT_INSTALLED, check_workflow
lazy from wakebus.supervisor.github_issues.tracker import CannotAlert, Tracker


def config(setup: Setup) -> Findings:
    path = setup.location.config_path
    faults = list(missing_programs(setup.config, setup.location))
    try:
        check_folders(setup.config, path)
    except BadUsage as error:
        faults = [str(error)]
    for fault in faults:
        yield Finding("error", fault, setup.edit)
    applied = applied_copy(path)
    if Location.applied(path) and applied.exists() and applied.read_bytes() != path.read_bytes():
        yield Finding("warning", f"{path} has been edited since it was applied", "cw up")
    elif not faults:
        yield Finding("ok", str(path))


def listeners(setup: Setup) -> Findings:
    if not setup.has_schema:
        raise Skipped("it needs the database and its schema")
    location, hosts = setup.location, Database(setup.connection).hosts()
    if location.host not in hosts:
        yield Finding("error", f"No listener has run on {location.host}", "cw up")
    for host in hosts.values():
        is_own = host.name == location.host
        there = "" if is_own else f"On {host.name}: "
        if is_own:
            host = host._replace(inspection=dict(inspect(location.home, host)))
        if host.down or host.away:
            message = f"{host.name} is {'down' if host.down else 'away'}"
            yield Finding("error" if is_own else "warning", message, f"{there}cw up")
            continue
        # An unclean exit that it has recovered from is history, which is the supervisor's job.
        problems = list(judge_host(host, setup.config.supervisor.sweep, exit_seen=sys.maxsize))
        problems += judge_code(host)
        for problem in problems:
            is_outage = problem.is_outage
            fix = f"{there}cw up{' --restart' * is_outage}"
            if not (is_outage or problem.key.startswith(("code:", "supervisor:"))):
                fix = problem.fix  # `cw up` frees no disk and pulls no commits.
            yield Finding("error" if is_outage else "warning", problem.title, fix)
        if not problems:
            yield Finding("ok", f"{host.name}, pid {host.pid}" + ", on the installed code" * is_own)


def supervisor(setup: Setup) -> Findings:
    view = overview(setup.location.home)
    if absence := supervisor_absence(view):
        yield Finding("warning", absence, "cw up")
    elif not view.incidents:
        yield Finding("ok", "no incident is open")
    for incident in view.incidents:
        finding = Finding("error", f"Incident: {incident.title}", incident.fix or "cw status")
        yield finding._replace(level="warning") if incident.is_debt else finding


def engines(setup: Setup) -> Findings:
    """Goes by what sessions really get: the applied settings, and the listener's environment."""
    is_up = Location.applied(setup.location.config_path)
    applied = applied_config(setup.location.config_path)[0].seats if is_up else {}
    home = setup.location.home
    has_engines = any(seat.engine for seat in applied.values())
    if has_engines and find_daemon(home, "listener") and not find_daemon(home, "warm"):
        message = "The warm process is not running, so engines start about a second late"
        yield Finding("warning", message, "Run `cw up`. If it stays so, see: cw logs --of listener")
    examined: set[Any] = set()
    for name, seat in (setup.config.seats | applied).items():
        kind = seat.engine, *seat.env.items()
        if seat.engine and (setup.round_trip or kind not in examined):
            examined.add(kind)
            environment = seat_environment(setup.location, seat)
            found = diagnosis.diagnose(name, seat, setup.round_trip, inherited=environment)
            yield from (Finding(*it) for it in found)


def alerts(setup: Setup) -> Findings:
    if not (github := setup.config.supervisor.github):
        if all(isinstance(it, Inbox) for it in channels_of(Context(setup.config, setup.location))):
            fix = f"Set `supervisor.github`, or `notify` for the operator: {setup.edit}"
            yield Finding("warning", "An incident would reach only the operator's inbox", fix)
        return
    try:
        environment = bus_environment(setup.location.home)
        with Tracker(github.repo, environ=environment).explained() as tracker:
            tracker.listed("beacon")
            workflow = check_workflow(tracker, utc_now())
    except CannotAlert as error:
        yield Finding("error", str(error), "export CW_GITHUB_TOKEN=TOKEN && cw up && cw alert")
        return
    yield Finding("ok", f"{github.repo} can be read. `cw alert` tries a write")
    if workflow is None:
        message = f"{NOT_INSTALLED}, so nobody would be told if this host went away"
        yield Finding("warning", message, f"In a clone of {github.repo}: cw workflows add beacon")
    elif workflow.problems:
        yield Finding("error", workflow.problems[0].title, workflow.problems[0].fix)
    else:
        yield Finding(
            "ok" if workflow.status == "ok" else "skipped", f"cloud check: {workflow.note}"
        )


def gate(setup: Setup) -> Findings:
    for repo in gated_repositories(setup.location.config_path, setup.config.supervisor.repos):
        there = f"cd {shlex.quote(str(repo))} && "
        try:
            findings = api.diagnose(repo)
        except api.GateError as error:
            yield Finding("error", f"{repo}: {error}", f"{there}rfcgate doctor")
            continue
        for it in findings:
            level: Level = "error" if not it.ok else "warning" if it.mend else "ok"
            yield Finding(level, f"{repo.name}: {it.detail}", it.mend and there + it.mend)
