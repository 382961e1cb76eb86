"""An engine or a command that a person has opened with `cw connect`."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.agents.agent import Agent
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude, add_to_record
from wakebus.supervisor.checks.rehearsal.agents.connected import ARGS, CONNECTED
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    SESSION,
    Background,
    Bus,
    ByCase,
    Seat,
    becomes,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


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


@step(each=CONNECTED, bob={"engine": "CASE", "dir": "SEAT", "args": ByCase(ARGS)})
def a_server_is_woken_between_turns_and_metered(bus: Bus, bob: Seat, case: str) -> None:
    _, keyboard = os.openpty()
    bus.sql("UPDATE wakebus.seat SET conversation = 'ses_earlier' WHERE name = %s", bob)
    connecting = bus.start_cw("connect", bob, stdin=keyboard)
    agent = CONNECTED[case](bob)
    same(agent.conversation, "ses_earlier")
    becomes(bob.state, "idle")
    request = bob.send("secret plans")
    has(wake := agent.await_wake(), f"request {request}")
    lacks(wake, "secret")
    becomes(bob.state, "running")
    agent.puppet.bus.inbox()
    agent.use_tokens(0, 0, 7)
    becomes(lambda: bus.operator.spending.of_request(request).output_tokens, 7)
    second = bob.send()
    bus.settle()
    agent.end_turn()
    has(agent.await_wake(), f"request {second}")
    agent.puppet.bus.inbox()
    agent.puppet.bus.reply(request, "done")
    agent.end_turn("The API is down")
    has(bus.reply(second, "report"), "API is down")
    becomes(bob.state, "idle")
    bus.operator.control.pause(bob)
    connecting.send_signal(signal.SIGHUP)  # as when its window is closed
    bus.output_of(connecting, 128 + signal.SIGHUP)
    await_exit(agent.puppet.process)
    same((bob.conversation(), bus.state(second)), ("ses_earlier", "open"))


@step(bob={"tmux": True})
def a_wake_is_typed_into_the_pane_where_connect_ran(bus: Bus, bob: Seat) -> None:
    def tmux_is_run() -> tuple[list[str], str]:
        tmux = bob.booted("tmux")
        same(tmux.arguments[:2], ["-S", "/its,server"])
        typed = tmux.wake
        tmux.leave()
        return tmux.arguments[2:], typed

    pane = {"TMUX": "/its,server,1,0", "TMUX_PANE": "%7"}
    connecting = bus.start_cw("connect", bob, "--", *SESSION, env=bus.env | pane)
    session = bob.booted()
    request = bob.send("secret plans")
    (load, wake), (paste, _), (enter, _) = (tmux_is_run() for _ in range(3))
    has(wake, f"request {request}")
    lacks(wake, "secret")
    has(paste, "paste-buffer", "-p", load[2], "%7")
    same(enter, ["send-keys", "-t", "%7", "Enter"])
    session.bus.reply(request, "done")
    session.leave()
    bus.output_of(connecting)
