"""The channels that tell a person of incidents.

A new channel is a module here, listed in CHANNELS, and its setting in wakebus/config.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.supervisor.alerts import github, inbox, notify
from wakebus.supervisor.alerts.channel import Channel
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Result, utc_now
from wakebus.supervisor.schedule import Check
from wakebus.supervisor.state import State
from wakebus.supervisor.text import moment

# In the order of delivery. The inbox is first, as the notify command may read it.
CHANNELS: list[Channel] = [inbox.Inbox(), notify.Pages(), github.GitHubIssues()]
# The checks that deliver alerts. Their names are also the keys of their own incidents.
DELIVERY_CHECKS = {channel.check for channel in CHANNELS}

_LIMIT = timedelta(minutes=5)


class TestOutcome(NamedTuple):
    channel: str
    ok: bool
    note: str


def channels_of(context: Context) -> list[Channel]:
    return [channel for channel in CHANNELS if channel.is_set_up(context)]


def checks(context: Context) -> Iterator[Check]:
    groups: dict[str, list[Channel]] = {}
    for channel in channels_of(context):
        groups.setdefault(channel.check, []).append(channel)
    for name, group in groups.items():
        every = min(channel.every for channel in group)
        run, has_news = partial(_deliver, context, group), partial(_has_news, context, group)
        yield Check(name, run, every, _LIMIT, has_news=has_news)


def _has_news(context: Context, group: list[Channel], state: State) -> bool:
    return any(channel.has_news(context, state) for channel in group)


def _deliver(context: Context, group: list[Channel]) -> Result:
    with context.store.edit() as state:
        state.use_channels([channel.name for channel in channels_of(context)])
    results = [channel.deliver(context) for channel in group]
    failed = [result for result in results if result.status != "ok"]
    return failed[-1] if failed else Result("ok", " and ".join(it.note for it in results))


def send_test_alert(context: Context) -> Iterator[TestOutcome]:
    """For `cw alert`. It opens no incident."""
    headline = f"[{context.config.name}] Test alert"
    text = f"Sent with `cw alert` at {moment(utc_now())}. Nothing is wrong."
    for channel in channels_of(context):
        try:
            yield TestOutcome(channel.name, True, channel.send_test(context, headline, text))
        except WakebusError as error:
            yield TestOutcome(channel.name, False, redact(str(error)))
