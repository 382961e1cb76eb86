"""Applies the host's file to the database, and says what changed."""

import json
from collections import Counter
from dataclasses import fields
from datetime import timedelta
from functools import cache
from pathlib import Path

from wakebus.client.checkouts.git import find_checkout
from wakebus.config.settings import Config, Seat
from wakebus.listener.connections import Connections


def _interval(duration: timedelta) -> str:
    return f"{duration.total_seconds():f} seconds"


def _row(name: str, seat: Seat, config: Config, checkout: str | None = None) -> dict[str, object]:
    limits = sorted(config.wake_limit if seat.wake_limit is None else seat.wake_limit)
    send_limit = seat.send_limit or config.send_limit
    return {
        "name": name,
        "human": seat.human,
        "wakeable": bool(seat.notify) or not seat.human,
        "nudgeable": bool(seat.nudge),
        "engine": seat.engine,
        "role": seat.role,
        "fresh_when_done": seat.fresh_when_done,
        "remind_after": _interval(seat.remind_after or config.remind_after),
        "nudge_again": _interval(config.nudge_again),
        "limit_counts": [limit.count for limit in limits],
        "limit_windows": [_interval(limit.window) for limit in limits],
        "max_depth": config.max_depth,
        "most_messages": send_limit.messages,
        "most_bytes": send_limit.bytes,
        "max_turn": _interval(seat.max_turn or config.max_turn) if seat.engine else None,
        "watch": seat.watch,
        "checkout": checkout,
    }


def _shared_checkouts(config: Config, usual_folder: Path) -> dict[str, str]:
    """For each seat that is to take turns with another, the checkout that they share."""
    find = cache(find_checkout)
    tops = {
        name: str(checkout.top)
        for name, seat in config.seats.items()
        if seat.engine and seat.takes_turns and not seat.worktree
        if (checkout := find(seat.dir or usual_folder))
    }
    seats_in = Counter(tops.values())
    return {name: top for name, top in tops.items() if seats_in[top] > 1}


def _budgets(config: Config) -> list[dict[str, str]]:
    """The bus's own have an empty seat."""
    scopes = [("", config.budget), *((n, s.budget) for n, s in config.seats.items() if s.budget)]
    return [
        {
            "seat": seat,
            "unit": budget.amount.unit,
            "amount": str(budget.amount.value),
            "span": _interval(budget.window),
        }
        for seat, budgets in scopes
        for budget in budgets
    ]


def _schedules(config: Config) -> list[dict[str, str | None]]:
    return [
        {
            "name": name,
            "cron": it.cron,
            "timezone": it.timezone,
            "recipient": it.to,
            "body": it.body,
            "budget_unit": it.budget.unit if it.budget else None,
            "budget_amount": str(it.budget.value) if it.budget else None,
        }
        for name, it in config.schedules.items()
    ]


def _rename_seats(database: Connections, host: str, config: Config) -> list[str]:
    return [
        f"renamed the seat {seat.renamed_from} to {name}"
        for name, seat in config.seats.items()
        if seat.renamed_from and database.call("rename_seat", host, seat.renamed_from, name)[0][0]
    ]


def _differing(old: Config | Seat, new: Config | Seat) -> list[str]:
    names = (field.name for field in fields(new) if field.name != "seats")
    return [name for name in names if getattr(old, name) != getattr(new, name)]


def declare(
    database: Connections, host: str, old: Config | None, new: Config, folder: Path
) -> list[str]:
    """`folder` holds the file. The changes name settings and never values, which may be secret."""
    checkouts = _shared_checkouts(new, folder)
    # Each seat sends only where it differs from the usual, which keeps a large team small.
    usual = _row("", Seat(command=("any",)), new)
    whole = (_row(name, seat, new, checkouts.get(name)) for name, seat in new.seats.items())
    rows = ",".join(
        json.dumps({key: it for key, it in row.items() if it != usual[key]}) for row in whole
    )
    declared = new.max_sessions, new.sleeps, f"[{rows}]", json.dumps(usual)
    with database.connection.transaction():
        changes = _rename_seats(database, host, new)
        retired = database.call("declare_seats", host, *declared)
        database.call("declare_budgets", host, json.dumps(_budgets(new)))
        database.call("declare_schedules", host, json.dumps(_schedules(new)))
    changes += [f"retired the seat {name}" for (name,) in retired]
    if old:
        changes += [f"changed {setting}" for setting in _differing(old, new)]
        for name, seat in new.seats.items():
            if seat.renamed_from in old.seats:
                continue
            if name not in old.seats:
                changes.append(f"added the seat {name}")
            elif settings := _differing(old.seats[name], seat):
                changes.append(f"changed the seat {name}: {', '.join(settings)}")
    return changes
