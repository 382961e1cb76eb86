"""Templates to HTML. Every value is escaped, and characters that could disguise it are spelled."""

import zlib
from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wakebus.base.amounts import Amount, spell_usd
from wakebus.base.durations import spell_duration
from wakebus.base.text import printable, unmistakable
from wakebus.client.approvals import describe_input
from wakebus.client.needs import Need, one_line
from wakebus.client.spending import BudgetStatus
from wakebus.console.dashboard.plots import canary_bars
from wakebus.console.needs import tone_of_need
from wakebus.console.status import spell_budget, spell_count, spell_spend
from wakebus.console.tones import tone_of
from wakebus.supervisor.results import utc_now
from wakebus.supervisor.text import age_of, moment


def _latency(milliseconds: float) -> str:
    return f"{milliseconds:.2g}ms" if milliseconds < 10 else spell_duration(milliseconds / 1000)


def _time_until(when: datetime) -> str:
    return spell_duration(max((when - utc_now()).total_seconds(), 0))


def _short_amount(amount: Amount) -> str:
    if amount.unit == "tokens":
        return spell_count(int(amount.value))
    return spell_usd(amount.value).removesuffix(".00")


def _identity(it: Need | BudgetStatus) -> str:
    """For an element's id. It stays the same while the item's figures change."""
    key: object
    if isinstance(it, BudgetStatus):
        key = it.request or (it.description, it.unit)
    else:
        key = it.id or (it.seat, it.action, it.since)
    return str(key if isinstance(key, int) else zlib.crc32(ascii(key).encode()))


_TEMPLATES = Environment(
    loader=PackageLoader("wakebus.console.dashboard"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # Not isinstance: a macro's result is a subclass, which must keep its markup.
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {
    "age": age_of,
    "bars": canary_bars,
    "budget": spell_budget,
    "call_lines": describe_input,
    "count": spell_count,
    "duration": spell_duration,
    "identity": _identity,
    "limit": lambda budget: Amount(budget.unit, budget.limit),
    "latency": _latency,
    "moment": moment,
    "need_tone": tone_of_need,
    "one_line": one_line,
    "short_amount": _short_amount,
    "spend": spell_spend,
    "thousands": "{:,}".format,
    "time_until": _time_until,
    "tone": tone_of,
    "unmistakable": unmistakable,
    "usd": spell_usd,
}


def render(template: str, /, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(**values).encode(errors="replace")
