"""The supervisor's check: is the code on this machine known to have passed a rehearsal lately?"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from wakebus.base.code_version import code_version
from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.running import Outcome, Stopped, rehearse
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Problem, Result, utc_now
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.store import Store

REHEARSAL = "rehearsal"
# The cause may have been the machine's, such as a full disk, and so may go with no change of code.
RETRY_AFTER = timedelta(minutes=30)


class Record(Struct):
    """The last rehearsal. It is about this machine's code, so it is not in the shared state."""

    code: str
    at: datetime
    outcome: Outcome

    def is_current(self, code: str, longest: timedelta) -> bool:
        return self.code == code and timedelta(0) <= utc_now() - self.at < longest


def installed_code() -> str:
    """A digest of the bus's source, the steps, Python's version and each package's."""
    digest = hashlib.sha256(f"{code_version()['digest']} {sys.version}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    packages = {it.name for entry in sys.path for it in Path(entry).glob("*.*-info")}
    digest.update(" ".join(sorted(packages)).encode())
    return digest.hexdigest()


def outcome_for_installed_code(
    store: Store, run: Callable[[], Outcome], *, trust_pass: timedelta, trust_failure: timedelta
) -> Outcome | None:
    """The last outcome if it is recent enough, or a new one. None if the code changed meanwhile."""
    path = store.folder / "rehearsal.json"
    with store.lock(REHEARSAL):
        code = installed_code()
        with suppress(OSError, msgspec.DecodeError):
            last = msgspec.json.decode(path.read_bytes(), type=Record)
            if last.is_current(code, trust_failure if last.outcome.failed else trust_pass):
                return last.outcome
        outcome = run()
        if installed_code() != code:
            return None
        with suppress(OSError):
            write_private(path, msgspec.json.encode(Record(code, utc_now(), outcome)))
        return outcome


def checks(context: Context) -> list[Check]:
    """It looks each minute, which costs little unless a rehearsal is due."""
    settings = context.settings.rehearsal
    every, limit = min(settings.every, timedelta(minutes=1)), timedelta(minutes=10)
    return [Check(REHEARSAL, lambda: _check(context), every, limit)] if settings.enabled else []


def _check(context: Context) -> Result:
    # Broken code would be a second incident for the same cause, and a bus in trouble needs the CPU.
    if any(it.problem.is_outage for it in context.store.read().open_incidents()):
        return Result("skipped", "it waits for the end of an outage")
    every = context.settings.rehearsal.every
    try:
        outcome = outcome_for_installed_code(
            context.store,
            lambda: rehearse(stopping=context.stopping),
            trust_pass=every,
            trust_failure=min(every, RETRY_AFTER),
        )
    except Stopped:
        return Result("skipped", "the supervisor was stopped")
    if outcome is None:
        return Result("skipped", "the code changed while it ran")
    if not outcome.failed:
        return Result("ok", f"{len(outcome.passed)} steps passed")
    first = outcome.failed[0].step
    return Result.of(
        Problem(
            REHEARSAL,
            f"The installed code fails the rehearsal at '{first}'",
            "\n\n".join(f"{it.step}\n{it.failure}" for it in outcome.failed),
            "Fix the code, or install the release that worked. `cw rehearse` runs the steps.",
        )
    )
