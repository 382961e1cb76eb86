"""Examinations of the file, the daemons, the engines, the alerts and the gate."""

import shlex
import sys
from typing import Any

from wakebus.base.errors import BadUsage
from wakebus.console.doctor.findings import Finding, Findings, Level, Patient, Skipped
from wakebus.console.status import is_debt, supervisor_silence
from wakebus.engines import diagnosis
from wakebus.home.location import record_path
from wakebus.host import lifecycle
from wakebus.supervisor.inspection import inspect
from wakebus.supervisor.overview import overview
from wakebus.supervisor.results import utc_now
from wakebus.supervisor.sweep import judge_host
from wakebus.supervisor.watch import Database


def config(patient: Patient) -> Findings:
    path, warnings = patient.location.config_path, list[str]()
    try:
        lifecycle.check_seats(patient.config, path, warnings.append)
    except BadUsage as error:
        warnings.append(str(error))
    for warning in warnings:
        yield Finding("error", warning.removeprefix("Warning: "), patient.edit)
    applied = record_path(path)
    if applied.exists() and applied.stat().st_mtime < path.stat().st_mtime:
        yield Finding("warning", f"{path} has been edited since it was applied", "cw up")
    elif not warnings:
        yield Finding("ok", str(path))


def listeners(patient: Patient) -> Findings:
    if not patient.has_schema:
        raise Skipped("it needs the database and its schema")
    location, hosts = patient.location, Database(patient.connection).hosts()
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
        problems = list(judge_host(host, patient.config.supervisor.sweep, exit_seen=sys.maxsize))
        for problem in problems:
            is_outage = problem.key.startswith("waking:")
            mend = f"{there}cw up{' --restart' * is_outage}"
            yield Finding("error" if is_outage else "warning", problem.title, mend)
        if not problems:
            yield Finding("ok", f"{host.name}, pid {host.pid}" + ", on the installed code" * is_own)


def supervisor(patient: Patient) -> Findings:
    view = overview(patient.location.home)
    if silence := supervisor_silence(view):
        yield Finding("warning", silence, "cw up")
    elif not view.incidents:
        yield Finding("ok", "no incident is open")
    for incident in view.incidents:
        finding = Finding("error", f"Incident: {incident.title}", incident.mend or "cw status")
        yield finding._replace(level="warning") if is_debt(incident) else finding


def engines(patient: Patient) -> Findings:
    alike: set[Any] = set()
    for name, seat in patient.config.seats.items():
        setup = seat.engine, *seat.env.items()
        if seat.engine and (patient.round_trip or setup not in alike):
            alike.add(setup)
            yield from (Finding(*it) for it in diagnosis.diagnose(name, seat, patient.round_trip))


def alerts(patient: Patient) -> Findings:
    if not (github := patient.config.supervisor.github):
        operator = patient.config.seats.get("operator")
        if not (operator and operator.notify):
            mend = f"Set `supervisor.github`, or `notify` for the operator: {patient.edit}"
            yield Finding("warning", "An incident would reach only the operator's inbox", mend)
        return
    from wakebus.supervisor.cloud import check_workflow
    from wakebus.supervisor.tracker import CannotAlert, Tracker

    try:
        with Tracker(github.repo).explained() as tracker:
            tracker.listed("beacon")
            workflow = check_workflow(tracker, utc_now())
    except CannotAlert as error:
        yield Finding("error", str(error), "export CW_GITHUB_TOKEN=TOKEN && cw alert")
        return
    yield Finding("ok", f"{github.repo} can be read. `cw alert` tries a write")
    if workflow.problems:
        yield Finding("error", workflow.problems[0].title, workflow.problems[0].mend)
    elif workflow.note.endswith("not installed"):
        message = f"{workflow.note}, so nobody would be told if this host went away"
        yield Finding("warning", message, f"In a clone of {github.repo}: cw workflows add beacon")
    else:
        yield Finding(
            "ok" if workflow.status == "ok" else "skipped", f"cloud check: {workflow.note}"
        )


def gate(patient: Patient) -> Findings:
    folder = patient.location.config_path.parent
    gated = [up for up in (folder, *folder.parents) if (up / "rfcs/policy.yaml").exists()][:1]
    for repo in dict.fromkeys([*gated, *patient.config.supervisor.repos]):
        from rfcgate import api  # GitPython does not import where git is missing.

        there = f"cd {shlex.quote(str(repo))} && "
        try:
            findings = api.diagnose(repo)
        except api.GateError as error:
            yield Finding("error", f"{repo}: {error}", f"{there}rfcgate doctor")
            continue
        for it in findings:
            level: Level = "error" if not it.ok else "warning" if it.mend else "ok"
            yield Finding(level, f"{repo.name}: {it.detail}", it.mend and there + it.mend)
