"""`cw demo`: the real stack on a throwaway bus."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from wakebus.client.bus import Bus
from wakebus.config import FILE_NAME
from wakebus.home.location import load_config
from wakebus.host import lifecycle

# The worker starts late, as a real one would, so the lead has stopped before the answer comes.
_CONFIG = """
name: demo
seats:
  lead: {command: [cw, demo, --agent, lead]}
  worker: {command: [sh, -c, 'sleep 0.5; exec cw demo --agent echo']}
"""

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
        path.write_text(_CONFIG)
        config, location = load_config(path)
        say("Starting a throwaway Postgres and a listener...")
        try:
            lifecycle.up(config, location, lambda _: None, monitor=False, restart=False)
            with Bus.connect(location.url) as bus:
                sent = bus.handoff("lead", "Get the worker to say something.")
                answer = bus.wait(sent.id, timeout=60)
                for line in _timeline(bus, sent.id, answer.id):
                    say(line)
        finally:
            lifecycle.down(location, lambda _: None, drain=False, announce_stop=lambda _: None)
    say("The bus is down and its files are gone. For one of your own, run: cw init")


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
