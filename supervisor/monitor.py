"""Running the checks that are due, each in a thread of its own so that none delays another.

One loop serves both the resident supervisor and a single pass. Each check has a file lock, so
passes may overlap with each other and with a resident: the later one waits, then finds the check
no longer due.
"""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from wakebus.base.durations import spell_duration
from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.supervisor import incidents
from wakebus.supervisor.checks import gate, heartbeat
from wakebus.supervisor.checks.rehearsal.check import REHEARSAL
from wakebus.supervisor.context import Context
from wakebus.supervisor.plan import plan
from wakebus.supervisor.results import DATABASE, Result, utc_now
from wakebus.supervisor.schedule import Check, is_due, poll
from wakebus.supervisor.state import Incident, State

# How long a stopping supervisor lets its canaries remove their seats.
TIDY_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass
class Run:
    check: Check
    deadline: float
    # How many findings had been recorded when it began.
    findings: int
    done: bool = False
    overran: bool = False


class Monitor:
    def __init__(self, context: Context, *, resident: bool, everything: bool = False) -> None:
        self.context = context
        self.store = context.store
        self.resident = resident
        # A resident begins with a full round, since much may have changed while it was away.
        self.everything = everything or resident
        self._runs: dict[str, Run] = {}
        self._plan: dict[str, Check] = {}
        self._have_run: set[str] = set()
        self._findings = 0
        self._run_ended = threading.Event()
        self._is_stopping = False
        self._exchange = gate.exchange_name(context)

    def stop(self) -> None:
        self._is_stopping = True  # No more than this is safe in a signal handler.

    def run(self) -> None:
        while (self.step() or self.resident) and not self._is_stopping:
            shortest = min(check.every for check in self._plan.values()).total_seconds()
            self._run_ended.wait(min(shortest / 2, 0.5))
            self._run_ended.clear()
        if self._is_stopping:
            self.context.stopping.set()
            poll(lambda: all(run.done for run in self._runs.values()), TIDY_SECONDS)
        self._share(leave=self.resident)

    def step(self) -> bool:
        """Start what is due. Return whether anything is running."""
        # Read before the state, so that a run that ends in between gets another step.
        busy = {name for name, run in self._runs.items() if not run.done}
        # The first heartbeat says which hosts there are, and whether this supervisor leads.
        had_heartbeat = self._findings > 0
        state = self._read()
        self._plan = plan(self.context, state, resident=self.resident)
        if had_heartbeat and not (state.is_stopped() or state.standing_by_for):
            state = self._forget_unplanned(state)
        awaited = {name for name in busy if not self._runs[name].overran}
        for name in busy:
            self._watch_deadline(self._runs[name])
        for name, check in self._plan.items():
            is_free = name not in busy and (had_heartbeat or name == DATABASE)
            # The rehearsal would slow the canaries down, and what they find may make it needless.
            is_free &= name != REHEARSAL or awaited <= self._have_run
            if is_free and self._wants_run(check, state):
                self._start(check)
                awaited.add(name)
        return bool(awaited)

    def _read(self) -> State:
        with self.store.edit() as state:  # Unlike a read, an edit sets a damaged file aside.
            return state

    def _wants_run(self, check: Check, state: State) -> bool:
        run, last = self._runs.get(check.name), state.checks.get(check.name)
        if run is None:
            return self._is_forced(check) or is_due(check, last, utc_now())
        is_working = last is not None and last.status == "ok"
        if (
            check.has_news
            and is_working
            and run.findings < self._findings
            and check.has_news(state)
        ):
            return True
        return self.resident and is_due(check, last, utc_now())

    def _is_forced(self, check: Check) -> bool:
        if check.name == DATABASE or check.has_news:
            return True
        # Starting the supervisor is no reason to spend money.
        return self.everything and not (self.resident and check.costs_money)

    def _start(self, check: Check) -> None:
        forced = bool(check.has_news) or (check.name not in self._runs and self._is_forced(check))
        diagnoses = [self._plan[name] for name in check.diagnosed_by]
        # Twice the limit, since it may first wait for another process's run.
        allowed = 2 * sum(each.limit.total_seconds() for each in (check, *diagnoses))
        run = self._runs[check.name] = Run(check, time.monotonic() + allowed, self._findings)

        def work() -> None:
            try:
                self._run_locked(check, diagnoses, only_if_due=not forced)
            finally:
                self._have_run.add(check.name)
                run.done = True
                self._run_ended.set()

        threading.Thread(target=work, name=check.name, daemon=True).start()

    def _watch_deadline(self, run: Run) -> None:
        check = run.check
        if time.monotonic() > run.deadline:
            run.overran = True
            run.deadline = time.monotonic() + min(check.every, check.again_after).total_seconds()
            note = f"it has not finished within {spell_duration(check.limit.total_seconds())}"
            self._record(check, Result("unknown", note), utc_now())

    def _run_locked(
        self,
        check: Check,
        diagnoses: Iterable[Check] = (),
        *,
        only_if_due: bool = False,
        unless_run_since: datetime | None = None,
    ) -> None:
        with self.store.lock(f"check-{check.name}"):
            last, started = self.store.read().checks.get(check.name), utc_now()
            if only_if_due and not is_due(check, last, started):
                return
            if unless_run_since and last and unless_run_since <= last.at <= started:
                return
            result = self._attempt(check)
            if result.status in ("failing", "unknown"):
                noticed = utc_now()
                for diagnosis in diagnoses:
                    self._run_locked(diagnosis, unless_run_since=noticed)
            self._record(check, result, started)

    def _attempt(self, check: Check) -> Result:
        if DATABASE in check.diagnosed_by and self.store.read().is_failing(DATABASE):
            return Result("skipped", "the database is down")
        try:
            return check.run()
        except WakebusError as error:
            return Result("unknown", str(error))
        except Exception as error:
            log.exception("The %s check crashed", check.name)
            return Result("unknown", f"it crashed with {type(error).__name__}; see the log")

    def _record(self, check: Check, result: Result, started: datetime) -> None:
        result = _redacted(result)
        with self.store.edit() as state:
            if state.standing_by_for and check.name not in (DATABASE, self._exchange):
                return
            if state.standing_by_for:
                result = Result(result.status, result.note)  # Incidents are the leader's to raise.
            last = state.checks.get(check.name)
            changed = incidents.record(
                state,
                check.name,
                result,
                started=started,
                now=utc_now(),
                relapse_within=self.context.settings.relapse_within,
            )
        if not last or (result.status, result.note) != (last.status, last.note):
            log.info("%s: %s %s", check.name, result.status, result.note)
        if changed or not check.has_news:
            self._note(changed)
        if self.resident and (changed or check.has_news):
            self._share()

    def _forget_unplanned(self, state: State) -> State:
        # After a takeover, the exchange first takes up what the former leader saw in its clones.
        if self._exchange in self._plan and self._exchange not in state.checks:
            return state
        if state.checks.keys() - self._plan.keys():
            with self.store.edit() as state:
                changed = incidents.keep_only(state, self._plan, utc_now())
            self._note(changed)
        return state

    def _note(self, changed: list[Incident]) -> None:
        for incident in changed:
            problem = incident.problem
            if incident.is_open:
                log.error("Incident: %s. %s", problem.title, problem.detail)
            else:
                log.warning("Resolved: %s", problem.title)
        self._findings += 1

    def _share(self, *, leave: bool = False) -> None:
        if not self.store.read().is_failing(DATABASE):
            with suppress(WakebusError), self.context.database() as database:
                heartbeat.share_state(self.context, database)
                if leave:
                    database.rows("supervisor_leave", self.context.location.host)


def _redacted(result: Result) -> Result:
    problems = tuple(
        replace(problem, title=redact(problem.title), detail=redact(problem.detail))
        for problem in result.problems
    )
    return replace(result, note=redact(result.note), problems=problems)
