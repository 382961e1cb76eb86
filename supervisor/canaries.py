"""The canaries. Each does what real mail does, and returns its latency or raises a Miss."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

from wakebus.base.errors import Refused
from wakebus.supervisor.results import (
    DATABASE,
    SENDING,
    TRIGGER,
    Problem,
    Result,
    reclaiming,
    waking,
)
from wakebus.supervisor.trial import Excused, Miss, Trial
from wakebus.supervisor.watch import Watch

REMIND_AFTER = timedelta(milliseconds=300)
ATTEMPTS = 2

Flight = Callable[[Trial], timedelta]

_RESTORE = "`cw db migrate` restores the bus's SQL."
_RESTART = (
    "On {host}, read logs/listener.log in the bus's home. "
    f"`cw up --restart` replaces the listener, and {_RESTORE}"
)
# In the order that mail passes them: the incident's key, its title and its mend.
_STAGES = {
    "send": (SENDING, "Mail cannot be sent", _RESTORE),
    "ack": (waking("{host}"), "The listener on {host} does not acknowledge requests", _RESTART),
    "lease": (waking("{host}"), "Nothing boots on {host}: no lease is taken", _RESTART),
    "start": (waking("{host}"), "Nothing boots on {host}: sessions do not start", _RESTART),
    "answer": (waking("{host}"), "Sessions on {host} cannot answer", _RESTART),
    "reclaim": (reclaiming("{host}"), "Dead sessions keep their leases on {host}", _RESTART),
    "reminder": ("reminder:{host}", "Reminders are not sent exactly once on {host}", _RESTART),
    "claim": ("claim", "Jobs are not claimed exactly once and completed", _RESTORE),
    "seat": ("{name}", "An agent does not answer its canary ({name})", "See: cw status"),
}


def _acked(trial: Trial, request: int) -> timedelta:
    return trial.expect(request, "ack", "no ack came", lambda seen: seen.ack_after)


def _booted(trial: Trial, request: int) -> None:
    _acked(trial, request)
    trial.expect(request, "lease", "no lease was taken", lambda seen: seen.session)
    trial.expect(request, "start", "no process read the request", lambda seen: seen.was_read)


def _answered(trial: Trial) -> timedelta:
    request = trial.ask(f"answer {trial.nonce}")
    _booted(trial, request)
    latency = trial.expect(request, "answer", "no answer came", lambda seen: seen.answer_after)
    seen = trial.progress(request)
    if seen.answer != trial.nonce or not seen.answered_by_boot:
        raise Miss("answer", "the answer was not the nonce, from the session that holds the lease")
    return latency


def ack(trial: Trial) -> timedelta:
    # Paused, so that it tests the ack alone and starts no process.
    trial.open(paused=True)
    return _acked(trial, trial.ask(f"answer {trial.nonce}"))


def boot(trial: Trial) -> timedelta:
    trial.open()
    return _answered(trial)


def reminder(trial: Trial) -> timedelta:
    trial.open()
    request = trial.ask(f"ignore {trial.lifetime.total_seconds()}", remind_after=REMIND_AFTER)
    _booted(trial, request)
    latency = trial.expect(request, "reminder", "no reminder came", lambda it: it.reminder_after)
    # Give the listener both the time and a reason to remind again.
    time.sleep(REMIND_AFTER.total_seconds())
    _acked(trial, trial.ask("look again"))
    time.sleep(REMIND_AFTER.total_seconds() / 3)
    seen = trial.progress(request)
    if (seen.reminders, seen.sender_told) != (1, 1):
        why = f"{seen.reminders} reminders came, and the sender was told {seen.sender_told} times"
        raise Miss("reminder", why)
    return latency


def reclaim(trial: Trial) -> timedelta:
    trial.open()
    began = time.monotonic()
    request = trial.ask("die")
    _booted(trial, request)
    what = "a killed session's lease was not freed"
    trial.expect(request, "reclaim", what, lambda seen: seen.session_ended)
    _answered(trial)
    return timedelta(seconds=time.monotonic() - began)


def real_seat(name: str, trial: Trial) -> timedelta:
    def excuse() -> None:
        for (why,) in trial.database.rows("canary_excuse", name):
            raise Excused(f"{name} is {why}")

    excuse()
    body = f"This is an automatic check that you can be woken. Only reply with: {trial.nonce}"
    request = trial.ask(body, to=name)
    try:
        _acked(trial, request)
        trial.expect(request, "seat", f"{name} did not answer", lambda seen: seen.outcome)
    except Miss:
        if not trial.progress(request).session:
            excuse()
        raise
    finally:
        with suppress(Refused), trial.bus() as bus:  # Refused once it is answered or has failed.
            bus.cancel(request)
    seen = trial.progress(request)
    if seen.answer_after is None or trial.nonce not in (seen.answer or ""):
        raise Miss("seat", f"the request to {name} ended as {seen.outcome}, without the nonce")
    return seen.answer_after


ON_EACH_HOST: dict[str, Flight] = {
    "ack": ack,
    "boot": boot,
    "reminder": reminder,
    "reclaim": reclaim,
}


def run_on_host(watch: Watch, name: str, host: str) -> Result:
    grace = getattr(watch.settings.canaries, name).grace
    return run(watch, name, ON_EACH_HOST[name], host, grace)


def run_on_seat(watch: Watch, seat: str, grace: timedelta) -> Result:
    with watch.database() as database:
        host = database.value("host_of_agent", seat)
    # Once only, since each attempt is paid for.
    return run(watch, f"seat:{seat}", partial(real_seat, seat), host, grace, 1)


def run(
    watch: Watch,
    name: str,
    flight: Flight,
    host: str | None,
    grace: timedelta,
    attempts: int = ATTEMPTS,
) -> Result:
    began, misses = time.monotonic(), []
    with watch.database() as database:
        for _ in range(attempts):
            if host and (seen := database.hosts().get(host)) and (seen.away or seen.down):
                return Result("skipped", f"{host} is {'down' if seen.down else 'away'}")
            try:
                with closing(Trial(watch, database, host, grace)) as trial:
                    latency_ms = round(flight(trial).total_seconds() * 1000, 2)
            except Excused as excuse:
                return Result("skipped", str(excuse))
            except Miss as error:
                misses.append(error)
            else:
                database.rows("record_canary", name, host, None, latency_ms, None)
                return Result("ok", latency_ms=latency_ms)
        # A stage that one attempt got past is not the broken one.
        miss = max(misses, key=lambda miss: _rank(miss.stage))
        took = timedelta(seconds=time.monotonic() - began)
        status = database.value("record_canary", name, host, miss.stage, None, took)
    note = f"failed at the {miss.stage} stage: {miss}"
    if status == "skipped":
        return Result("skipped", f"{host} may be asleep or stopping ({miss})")
    return Result("failing", note, (_problem(name, host or "", miss.stage, note),))


def _problem(name: str, host: str, stage: str, note: str) -> Problem:
    """Keyed by the stage, so that canaries that stumble at the same place share an incident."""
    key, title, mend = (part.format(host=host, name=name) for part in _STAGES[stage])
    causes = (DATABASE, TRIGGER, waking(host), *([f"parked:{host}"] if stage == "seat" else []))
    hidden_by = tuple(cause for cause in causes if cause != key)
    return Problem(key, title, f"The {name} canary {note}", mend, _rank(stage), hidden_by)


def _rank(stage: str) -> int:
    return 1 + list(_STAGES).index(stage)
