"""The canary of a real seat: its agent is woken, and replies with a nonce."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from wakebus.base.errors import Refused
from wakebus.config.supervisor import SeatCanary
from wakebus.supervisor.checks.canaries.attempt import Attempt, Excused
from wakebus.supervisor.checks.canaries.running import Canary
from wakebus.supervisor.checks.canaries.stages import Miss, Stage

SEAT = Stage(
    "seat",
    "{canary}",
    "An agent does not answer its canary ({canary})",
    "See: cw status",
    hidden_by=("parked:{host}",),
)


def _attempt(name: str, attempt: Attempt) -> timedelta:
    def skip_if_excused() -> None:
        for (why,) in attempt.database.rows("canary_excuse", name):
            raise Excused(f"{name} is {why}")

    skip_if_excused()
    body = f"This is an automatic check that you can be woken. Only reply with: {attempt.nonce}"
    request = attempt.ask(body, to=name)
    try:
        attempt.expect_ack(request)
        attempt.expect(request, SEAT, f"{name} did not answer", lambda seen: seen.outcome)
    except Miss:
        if not attempt.progress(request).session:
            skip_if_excused()
        raise
    finally:
        with suppress(Refused), attempt.bus() as bus:  # Refused once it is answered or has failed.
            bus.cancel(request)
    seen = attempt.progress(request)
    if seen.answer_after is None or attempt.nonce not in (seen.answer or ""):
        raise Miss(SEAT, f"the request to {name} ended as {seen.outcome}, without the nonce")
    return seen.answer_after


def canary_of(name: str) -> Canary:
    return Canary(
        f"seat:{name}",
        partial(_attempt, name),
        lambda settings: settings.seats.get(name, SeatCanary()),
        on_each_host=False,
        seat=name,
        # Each attempt is paid for, so a miss is not tried again at once.
        attempts=1,
        again_after=timedelta(minutes=30),
    )
