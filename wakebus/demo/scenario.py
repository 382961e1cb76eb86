"""`cw demo`: the real stack on a throwaway bus."""

import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from wakebus.base.amounts import spell_usd
from wakebus.base.errors import TimedOut
from wakebus.base.python_command import python_module
from wakebus.client.bus import Bus
from wakebus.client.needs import Kind, Need, read_needs
from wakebus.config import FILE_NAME
from wakebus.demo import builder
from wakebus.home.location import load_config
from wakebus.host import lifecycle

# The worker starts late, as a real one would, so the lead has stopped before the answer comes.
_CONFIG = """
name: demo
seats:
  lead: {command: [cw, demo, --agent, lead]}
  worker: {command: [sh, -c, 'sleep 0.5; exec cw demo --agent echo']}
  builder: {command: %s}
"""
PATIENCE = 60

_STORY = {
    "sent": "{sender} sends {kind} #{id} to {recipient}",
    "acked": "the listener acks #{id} to {sender}",
    "booted": "the listener boots {recipient} for #{id}",
    "read": "{recipient} reads #{id}",
}


def run_demo(say: Callable[[str], object]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it cleans up
    with tempfile.TemporaryDirectory(prefix="cw-demo-") as folder:
        for name in [name for name in os.environ if name.startswith("CW_")]:
            del os.environ[name]
        os.environ["CW_HOME"] = folder
        path = Path(folder).resolve() / FILE_NAME
        path.write_text(_CONFIG % json.dumps(python_module(builder.__name__)))
        config, location = load_config(path)
        say("Starting a throwaway Postgres and a listener...")
        try:
            lifecycle.up(config, location, lambda _: None, monitor=False, restart=False)
            with Bus.connect(location.url) as bus:
                sent = bus.handoff("lead", "Get the worker to say something.")
                answer = bus.wait(sent.id, timeout=PATIENCE)
                for line in _timeline(bus, sent.id, answer.id):
                    say(line)
                _govern(bus, say)
        finally:
            lifecycle.down(location, lambda _: None, drain=False, announce_stop=lambda _: None)
    say("The bus is down and its files are gone. For one of your own, run: cw init")


def _govern(bus: Bus, say: Callable[[str], object]) -> None:
    """Plays the operator of a task that runs out of budget, and then needs a permission."""
    say("\nNow a task with a budget. The demo plays your part.\n")
    say('$ cw handoff builder "Release version 1.2" --budget 1usd')
    task = bus.handoff("builder", "Release version 1.2", budget="1usd").id

    need = _wait_for(bus, "budget")
    spent = spell_usd(bus.spending.of_request(task).usd)
    say(f"  builder is stopped at {spent}, by the model call that crossed the limit.")
    say(f"  Needs you: {need.text}\n$ {need.action}")
    bus.spending.add("1usd", request=task)

    need = _wait_for(bus, "approval")
    say(f"  Needs you: {need.text}\n  It has exited, and spends nothing while it waits.")
    say(f"$ {need.action}")
    bus.approvals.approve(need.id or 0)

    answer = bus.wait(task, timeout=PATIENCE)
    spent = spell_usd(bus.spending.of_request(task).usd)
    say(f'  builder is woken, and answers: "{answer.body}" The task cost a made-up {spent}.\n')


def _wait_for(bus: Bus, kind: Kind) -> Need:
    """Returns once that needs the operator, and no session is running."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        found = [it for it in read_needs(bus, bus.spending.budgets(), 1)[0] if it.kind == kind]
        if found and not any(mate.pid for mate in bus.team()):
            return found[0]
        time.sleep(0.05)
    raise TimedOut(f"The demo's builder needed no {kind} within {PATIENCE}s.")


def _timeline(bus: Bus, first: int, last: int) -> list[str]:
    moments: list[tuple[datetime, str]] = []
    boots = []
    for mail, events in map(bus.show, range(first, last + 1)):
        for event in events:
            if mail.kind != "ack" and event.event in _STORY:
                story = _STORY[event.event].format(**mail._asdict())
                moments.append(
                    (event.at, f'{story}: "{mail.body}"' if event.event == "sent" else story)
                )
            if event.event == "booted":
                boots.append(f"{(event.at - mail.sent_at).total_seconds() * 1000:.1f} ms")
    ends = "SELECT ended_at, seat || ' exits' FROM wakebus.session WHERE ended_at IS NOT NULL"
    moments += bus.caller.connection.execute(ends).fetchall()
    moments.sort()
    lines = [
        f"{(at - moments[0][0]).total_seconds() * 1000:8.1f} ms  {what}" for at, what in moments
    ]
    return ["", *lines, "", f"From send to boot, with nobody polling: {', '.join(boots)}."]
