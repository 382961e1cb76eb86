"""States of a bus that several tests look at."""

from datetime import timedelta

from wakebus.supervisor.results import utc_now
from wakebus.supervisor.state import Debt
from wakebus.supervisor.store import Store

HOSTILE = "\x1b[2J[bold red]<img src=x onerror=alert(1)></pre><script>alert(2)</script>{{7*7}}"
ONLY_ACK = {name: {"enabled": False} for name in ("boot", "claim", "reminder", "reclaim")}
ONLY_ACK["ack"] = {"grace": "40s"}


def delegation(team, text="Ship the release", **settings):
    """The operator asks lead, which asks builder and ends its turn. builder is at work."""
    team.up(["lead", "builder", "tester"], **settings)
    first = team.bus.handoff("lead", text).id
    lead = team.booted("lead")
    lead.bus.inbox()
    lead.bus.session.report(input_tokens=12_000, output_tokens=340)
    second = lead.bus.handoff("builder", "Build the secret wheel").id
    lead.exit()
    builder = team.booted("builder")
    builder.bus.inbox()
    return first, second, builder


def owe_a_retro_rfc(team):
    due = utc_now() + timedelta(hours=3)
    with Store.of(team.home).edit() as state:
        fix = "rfcgate new TITLE --retro 0123456789ab"
        state.debt = [Debt("/repo", "0123456789ab" * 3, "It was down", "open", due, fix, None)]
