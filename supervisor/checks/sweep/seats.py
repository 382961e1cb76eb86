"""Seats whose work is stuck. The rules are in the SQL function troubled_seats."""

from datetime import timedelta

from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database
from wakebus.supervisor.results import DATABASE, TRIGGER, Problem, reclaiming, waking
from wakebus.supervisor.text import first_few

_SEAT_TROUBLES = {
    "parked": ("Parked after failing to start", "Fix the cause, then run: cw resume SEAT"),
    "undeclared": (
        "Moved to a host that has not declared it",
        "Add it to wakebus.yaml on that host and run `cw up` there, or run: cw move SEAT HOST",
    ),
    "limit": ("At the wake limit", "If it is in a loop, run: cw stop SEAT"),
    "stale": ("No heartbeat from the session", "Run: cw stop SEAT && cw resume SEAT"),
    "unread": ("Mail is stuck unread", "See why with: cw status"),
    "inactive": ("A request is stuck in a silent session", "Look at its log, or run: cw stop SEAT"),
}


def problems(context: Context, database: Database) -> list[Problem]:
    limits = context.settings.sweep
    ages = limits.session_stale_after, limits.unread_after, limits.inactive_after
    return [_seat_problem(*row) for row in database.rows("troubled_seats", *ages)]


def _seat_problem(kind: str, host: str, count: int, seats: list[str], notes: list[str]) -> Problem:
    what, fix = _SEAT_TROUBLES[kind]
    # What the sweep finds late within minutes would, in the end, also look like these.
    sooner = ("nudge", "retry", "checkout") if kind == "unread" else ()
    return Problem(
        f"{kind}:{host}",
        f"{what}: {first_few(seats, count)} on {host}",
        "\n".join(f"{seat}: {note}" for seat, note in zip(seats, notes, strict=True)),
        fix,
        hidden_by=(
            DATABASE,
            TRIGGER,
            waking(host),
            reclaiming(host),
            *(f"{it}:{host}" for it in sooner),
        ),
        lingers=timedelta(minutes=1) if kind in ("unread", "stale") else timedelta(0),
    )
