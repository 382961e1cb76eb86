"""An engine that a person has opened with `cw connect`."""

import json
import os
import socket
import subprocess
from pathlib import Path

from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.agents.agent import Agent
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude, add_to_record
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    Background,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    same,
    step,
)


@step(bob=ENGINE)
def claude_is_woken_through_its_own_interface(bus: Bus, bob: Seat) -> None:
    _, keyboard = os.openpty()
    write_private(Path.home() / f".claude/projects/any/earlier-{bob}.jsonl", "")
    bus.sql("UPDATE wakebus.seat SET conversation = 'earlier-' || name WHERE name = %s", bob)
    connecting = bus.start_cw("connect", bob, stdin=keyboard)
    terminal = Agent(bob)
    lacks(terminal.puppet.arguments, "--print")
    same(terminal.option("resume"), f"earlier-{bob}")
    has(terminal.option("mcp-config"), "wakebus")
    plugin = Path(terminal.option("plugin-dir") or "") / ".claude-plugin/plugin.json"
    hooks = json.loads(plugin.read_text())["hooks"]
    inbox_path = str(bus.home.sockets / "inbox")
    env = terminal.puppet.env | {
        "CLAUDE_CODE_MESSAGING_SOCKET": inbox_path,
        "CLAUDE_PID": str(terminal.puppet.pid),
    }

    def run_hook(name: str, **details: str) -> subprocess.Popen[bytes]:
        hook = subprocess.Popen(
            hooks[name][0]["hooks"][0]["command"], shell=True, env=env, stdin=subprocess.PIPE
        )
        assert hook.stdin
        with hook.stdin:
            hook.stdin.write(json.dumps({"hook_event_name": name, **details}).encode() + b"\n")
        return hook

    def next_wake() -> str:
        with inbox.accept()[0] as connection:
            return connection.makefile().readline()

    with socket.create_server(inbox_path, family=socket.AF_UNIX) as inbox:
        run_hook("SessionStart")
        becomes(bob.state, "idle")
        request = bob.send("secret plans")
        has(wake := Background(next_wake).result(), f"request {request}")
        lacks(wake, "secret")
        run_hook("UserPromptSubmit", session_id=bob, transcript_path=str(bus.folder / "record"))
        becomes(bob.state, "running")
        terminal.puppet.bus.inbox()
        add_to_record(bus.folder / "record", 7)
        becomes(lambda: bus.operator.spending.of_request(request).output_tokens, 7)
        second = bob.send()
        has(Background(next_wake).result(), f"request {second}")
        terminal.puppet.bus.reply(second, "done")
        run_hook("Stop")
        becomes(bob.state, "idle")
        run_hook("UserPromptSubmit", session_id=bob, transcript_path=str(bus.folder / "record"))
        becomes(bob.state, "running")
        run_hook("StopFailure", error="The API is down")
        has(bus.reply(request, "report"), "API is down")
        becomes(bob.state, "idle")
    same(bob.final_wakes(), ["nudge"] * 2)
    terminal.puppet.exit()
    bus.output_of(connecting)
    same((Claude(bob).resumed, bus.state(request)), (bob, "open"))
