"""What `cw doctor` looks at. It changes nothing."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any, Literal, NamedTuple

from wakebus import lifecycle
from wakebus.config.settings import Config
from wakebus.database import Connection, connect, translated_errors
from wakebus.doorbell import Deaf, Doorbell
from wakebus.errors import BadUsage, Refused, Unreachable, WakebusError
from wakebus.location import Location, record_path
from wakebus.schema import latest_version, schema_state
from wakebus.session_role import session_url

from .inspection import inspect
from .overview import overview
from .results import utc_now
from .status import supervisor_silence
from .sweep import judge_host
from .text import duration
from .watch import Database

LONG_TRANSACTION = timedelta(minutes=5)

_OPEN_TRANSACTIONS = """
    SELECT pid, application_name, now() - xact_start FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND datname = current_database()
        AND now() - xact_start > %s ORDER BY xact_start LIMIT 10"""


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error", "skipped"]
    message: str
    mend: str | None = None


Findings = Iterator[Finding]


class Skipped(Exception):
    """An earlier finding is in the way."""


@dataclass
class Patient:
    config: Config
    location: Location
    round_trip: bool
    # Each is set by the examination that shows it.
    reachable: Connection | None = None
    has_schema: bool = False

    @property
    def connection(self) -> Connection:
        if not self.reachable:
            raise Skipped("it needs the database")
        return self.reachable

    @property
    def edit(self) -> str:
        return f"$EDITOR {shlex.quote(str(self.location.config_path))}"

    def undergo(self, examination: Callable[["Patient"], Findings]) -> list[Finding]:
        findings: list[Finding] = []
        try:
            with translated_errors():
                findings += examination(self)
        except Skipped as why:
            findings.append(Finding("skipped", str(why)))
        except WakebusError as error:
            findings.append(Finding("error", str(error), "cw up"))
        return findings


def _config(patient: Patient) -> Findings:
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


def _database(patient: Patient) -> Findings:
    embedded = patient.location.embedded
    try:
        connection = patient.reachable = connect(patient.location.url, "wakebus doctor")
    except (Unreachable, BadUsage) as error:
        mend = "cw up" if embedded else f"Start its server, or correct `database`: {patient.edit}"
        yield Finding("error", str(error).partition(" If the bus is not")[0], mend)
        return
    [(version, fsync)] = connection.execute(
        "SELECT current_setting('server_version'), current_setting('fsync')"
    )
    yield Finding("ok", f"{'embedded ' * embedded}Postgres {version}")
    if fsync == "off":
        mend = _psql("ALTER SYSTEM SET fsync = on", "SELECT pg_reload_conf()")
        yield Finding("warning", "fsync is off, so a power cut can lose mail", mend)


def _psql(*statements: str) -> str:
    return 'psql "$(cw db url)" ' + " ".join(f"-c {shlex.quote(one)}" for one in statements)


def _pooler(patient: Patient) -> Findings:
    assert patient.connection
    try:
        with closing(Doorbell(patient.location.listen_url)) as doorbell:
            doorbell.prove(patient.location.url)
    except (Deaf, Unreachable) as error:
        yield Finding("error", str(error), f"Set `listen_database`: {patient.edit}")
    else:
        yield Finding("ok", "notifications reach a listening connection")


def _schema(patient: Patient) -> Findings:
    connection = patient.connection
    try:
        state = schema_state(connection)
    except Refused as error:
        yield Finding("error", str(error), "pip install --upgrade wakebus")
        return
    if state != "current":
        is_automatic = state == "missing" or patient.location.embedded
        yield Finding("error", f"it is {state}", "cw up" if is_automatic else "cw db migrate")
        return
    patient.has_schema = True
    if trouble := Database(connection).value("trigger_trouble"):
        yield Finding("error", f"the trigger agent_org_bus is {trouble}", "cw db migrate")
    else:
        yield Finding("ok", f"version {latest_version()}")
    try:
        session_url(connection, patient.location.listen_url, patient.config.session_database)
    except BadUsage as error:
        yield Finding("error", str(error), "cw db migrate")


def _transactions(patient: Patient) -> Findings:
    found = patient.connection.execute(_OPEN_TRANSACTIONS, [LONG_TRANSACTION]).fetchall()
    for pid, application, age in found:
        yield Finding(
            "warning",
            f"pid {pid} ({application or 'unnamed'}) has had one open for {duration(age)}. "
            "Old rows cannot be cleared until it ends, so the bus gets slower",
            _psql(f"SELECT pg_terminate_backend({pid})"),
        )
    if not found:
        yield Finding("ok", f"none has been open for {duration(LONG_TRANSACTION)}")


def _listeners(patient: Patient) -> Findings:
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


def _supervisor(patient: Patient) -> Findings:
    view = overview(patient.location.home)
    if silence := supervisor_silence(view):
        yield Finding("warning", silence, "cw up")
    elif not view.incidents:
        yield Finding("ok", "no incident is open")
    for incident in view.incidents:
        yield Finding("warning", f"Incident: {incident.title}", incident.mend or "cw status")


def _engines(patient: Patient) -> Findings:
    # By name, so that nothing else of the supervisor's ever loads the listener's code.
    diagnosis = import_module("wakebus.listener.engines.diagnosis")
    alike: set[Any] = set()
    for name, seat in patient.config.seats.items():
        setup = seat.engine, *seat.env.items()
        if seat.engine and (patient.round_trip or setup not in alike):
            alike.add(setup)
            yield from (Finding(*it) for it in diagnosis.diagnose(name, seat, patient.round_trip))


def _github(patient: Patient) -> Findings:
    if not (github := patient.config.supervisor.github):
        operator = patient.config.seats.get("operator")
        if not (operator and operator.notify):
            mend = f"Set `supervisor.github`, or `notify` for the operator: {patient.edit}"
            yield Finding("warning", "An incident would reach only the operator's inbox", mend)
        return
    from .cloud import check_workflow
    from .tracker import CannotAlert, Tracker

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


def _gate(patient: Patient) -> Findings:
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
            level: Any = "error" if not it.ok else "warning" if it.mend else "ok"
            yield Finding(level, f"{repo.name}: {it.detail}", it.mend and there + it.mend)


EXAMINATIONS: dict[str, Callable[[Patient], Findings]] = {
    "config": _config,
    "database": _database,
    "pooler": _pooler,
    "schema": _schema,
    "transactions": _transactions,
    "listeners": _listeners,
    "supervisor": _supervisor,
    "engines": _engines,
    "alerts": _github,
    "gate": _gate,
}
