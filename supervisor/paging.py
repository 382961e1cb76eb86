"""Telling the operator: the inbox, and the `notify` command.

The supervisor runs that command itself, since the listener may be the thing that is broken.
"""

import os
import subprocess
from contextlib import suppress

from wakebus.base.errors import Refused, Unreachable, WakebusError
from wakebus.base.processes import Process, end_family
from wakebus.base.redaction import redact
from wakebus.supervisor.results import DATABASE, OPERATOR, SENDING, Problem, Result
from wakebus.supervisor.state import Incident, Notify, State
from wakebus.supervisor.text import moment
from wakebus.supervisor.watch import Watch

NOTIFY_SECONDS = 60


def message(bus: str, incident: Incident) -> str:
    problem, span = incident.problem, incident.spans[-1]
    if span.end:
        lines = [f"Resolved: {problem.title}", f"From {moment(span.start)} to {moment(span.end)}."]
    else:
        again = "Again: " if incident.changes > 1 else ""
        lines = [again + problem.title, problem.detail, problem.mend]
    return redact(f"[{bus}] " + "\n".join(filter(None, [*lines, incident.issue_url])))


def has_news(state: State) -> bool:
    return any(min(i.mailed, i.notified) < i.changes for i in state.incidents)


def page(watch: Watch) -> Result:
    """Deliver the latest change of each incident. The caller holds the lock named OPERATOR."""
    command = notify_command(watch)
    state = watch.store.read()
    failure: WakebusError | None = None
    for incident in state.incidents:
        text = message(watch.config.name, incident)
        # The inbox first, as the command may read it. Mail waits out a database outage.
        if incident.mailed < incident.changes and not state.is_failing(DATABASE):
            try:
                with suppress(Unreachable):
                    mail(watch, text, quiet=command is not None)
                    _mark(watch, incident, "mailed")
            except Refused as error:
                failure = error
        if incident.notified < incident.changes:
            try:
                if command and incident.problem.key != OPERATOR:
                    notify(watch, command, text)
                _mark(watch, incident, "notified")
            except Unreachable as error:
                failure = error
    if failure:
        mend = "Mend seats.operator.notify, run `cw up`, and try it with: cw alert"
        title = "Alerts do not reach the operator"
        problem = Problem(OPERATOR, title, str(failure), mend, hidden_by=(SENDING,))
        return Result("failing", str(failure), (problem,))
    return Result("ok", "inbox and notify" if command else "inbox only")


def _mark(watch: Watch, incident: Incident, channel: str) -> None:
    with watch.store.edit() as state:
        for same in state.incidents:
            if same.id == incident.id:
                setattr(same, channel, incident.changes)


def mail(watch: Watch, text: str, *, quiet: bool) -> None:
    """Quiet mail does not have a listener run the command a second time."""
    with watch.database() as database:
        database.rows("alert_operator", text, quiet)


def notify_command(watch: Watch) -> Notify | None:
    """An edit that the operator has not applied must not choose what a timer runs."""
    applied_at = watch.applied_at()
    with watch.store.edit() as state:
        if state.notify is None or (applied_at and watch.edited_at <= applied_at):
            seat, folder = watch.config.seats.get("operator"), watch.location.config_path.parent
            state.notify = (
                Notify(seat.notify, str(seat.dir or folder), seat.env) if seat else Notify()
            )
    return state.notify if state.notify.argv else None


def notify(watch: Watch, command: Notify, text: str) -> None:
    withheld = "GITHUB_TOKEN", "CW_GITHUB_TOKEN"
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    environment |= command.env | {"CW_CONFIG": str(watch.location.config_path)}
    path = environment.get("PATH", os.defpath)
    environment["PATH"] = f"{watch.location.home.bin}{os.pathsep}{path}"
    name = f"The operator's notify command ({command.argv[0]})"
    try:
        child = subprocess.Popen(
            command.argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=command.folder,
            env=environment,
        )
    except OSError as error:
        raise Unreachable(f"{name} cannot be started: {error.strerror}.") from None
    with child:
        try:
            child.communicate(f"{text}\n".encode(), NOTIFY_SECONDS)
        except subprocess.TimeoutExpired:
            end_family(Process.of(child.pid))
            raise Unreachable(f"{name} did not finish in {NOTIFY_SECONDS}s.") from None
    if child.returncode:
        raise Unreachable(f"{name} exited with status {child.returncode}.")
