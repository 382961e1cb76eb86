"""The pages as HTML. Jinja escapes every value, and mail is given to it only with the password."""

from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wakebus.base.amounts import spell_usd
from wakebus.base.durations import spell_duration
from wakebus.base.errors import Refused
from wakebus.base.text import printable
from wakebus.client.bus import Bus
from wakebus.client.history import consequences
from wakebus.client.records import Event, Mail
from wakebus.client.timeline import timeline
from wakebus.console.dashboard.plots import canary_bars, latency_plot
from wakebus.console.dashboard.snapshot import ROWS, Snapshot
from wakebus.console.health import verdict
from wakebus.console.status import spell_budget, spell_count, spell_spend
from wakebus.console.tones import tone_of
from wakebus.home.location import Location
from wakebus.supervisor.results import utc_now
from wakebus.supervisor.text import age_of, moment


def _latency(milliseconds: float) -> str:
    return f"{milliseconds:.2g}ms" if milliseconds < 10 else spell_duration(milliseconds / 1000)


_TEMPLATES = Environment(
    loader=PackageLoader("wakebus.console.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "age": age_of,
    "bars": canary_bars,
    "budget": spell_budget,
    "count": spell_count,
    "duration": spell_duration,
    "latency": _latency,
    "moment": moment,
    "printable": printable,
    "spend": spell_spend,
    "tone": tone_of,
    "usd": spell_usd,
}


def _render(template: str, location: Location, password: str | None, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        bus=location.home.path.name, password=password, now=utc_now(), **values
    )


def status_page(location: Location, snapshot: Snapshot, password: str | None) -> str:
    status = snapshot.status
    return _render(
        "status.html",
        location,
        password,
        status=status,
        verdict=verdict(status),
        rows=ROWS,
        runs=sorted(snapshot.runs.items(), key=str),
        latency=latency_plot(snapshot.wakes) if snapshot.wakes else None,
        requests=[line if password else line._replace(text=None) for line in status.requests],
        mail=snapshot.mail[::-1] if password else [],
    )


def mail_page(location: Location, mail_id: int, password: str) -> str:
    with Bus.connect(location.url) as bus:
        if not (rows := bus.caller.call("peek_mail", mail_id)):
            raise Refused(f"There is no mail {mail_id}.")
        replies, led_to = consequences(bus.caller, mail_id)
        usage = bus.spending.of_request(mail_id)
        approvals = bus.approvals.of_requests([mail_id, *(it.request.id for it in led_to)])
    [(*fields, recorded)] = rows
    mail = Mail(*fields)
    events = [Event(it["event"], datetime.fromisoformat(it["at"]), it["mail"]) for it in recorded]
    steps = timeline(mail, events, replies, approvals)
    return _render(
        "mail.html", location, password, mail=mail, steps=steps, led_to=led_to, usage=usage
    )


def notice_page(location: Location, message: str, password: str | None) -> str:
    return _render("notice.html", location, password, message=message)
