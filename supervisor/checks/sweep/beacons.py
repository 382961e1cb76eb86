"""Scheduled jobs whose beacon is late."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from wakebus.base.durations import spell_duration
from wakebus.config.supervisor import Beacon
from wakebus.supervisor.context import Context
from wakebus.supervisor.database import Database, Host
from wakebus.supervisor.results import DATABASE, Problem, utc_now


def problems(context: Context, database: Database, own: Host | None) -> Iterator[Problem]:
    expected, now = context.settings.beacons, utc_now()
    ages = dict(database.rows("beacon_ages", list(expected)))
    with context.store.edit() as state:
        state.expected_since = {name: state.expected_since.get(name, now) for name in expected}
    awake_for = own.awake_for * (not own.away) if own and own.sleeps else timedelta.max
    return judge_beacons(expected, ages, state.expected_since, awake_for, now)


def judge_beacons(
    expected: Mapping[str, Beacon],
    ages: Mapping[str, timedelta],
    expected_since: Mapping[str, datetime],
    awake_for: timedelta,
    now: datetime,
) -> Iterator[Problem]:
    for name, beacon in expected.items():
        age = ages.get(name, now - expected_since[name])
        # A job whose time came while its host slept gets its grace after the waking.
        if age > beacon.every + beacon.grace and awake_for > beacon.grace:
            yield Problem(
                f"beacon:{name}",
                f"The beacon {name} " + ("is late" if name in ages else "never came"),
                f"It is expected every {spell_duration(beacon.every.total_seconds())}.",
                f"Check the job that should run: cw beacon send {name}",
                hidden_by=(DATABASE,),
                lingers=beacon.grace,
            )
