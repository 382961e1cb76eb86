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


@step(bob={"args": ["--model", "chosen"], **ENGINE})
def claude_is_woken_through_its_own_interface(bus: Bus, bob: Seat) -> None:
    _, keyboard = os.openpty()
    write_private(Path.home() / f".claude/projects/any/earlier-{bob}.jsonl", "")
    bus.sql("UPDATE wakebus.seat SET conversation = 'earlier-' || name WHERE name = %s", bob)
    connecting = bus.start_cw("connect", bob, stdin=keyboard)
    terminal = Agent(bob)
    lacks(terminal.puppet.arguments, "--print")
    same(terminal.option("resume"), f"earlier-{bob}")
    has(terminal.option("mcp-config"), "wakebus")
    same((terminal.model(), terminal.option("allowedTools")), ("chosen", "mcp__wakebus"))
    has(terminal.option("settings"), "disabledMcpjsonServers")
    plugin = Path(terminal.option("plugin-dir") or "") / ".claude-plugin/plugin.json"
    hooks = json.loads(plugin.read_text())["hooks"]
    record = bus.folder / "record.jsonl"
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
        run_hook("UserPromptSubmit", session_id=bob, transcript_path=str(record))
        becomes(bob.state, "running")
        terminal.puppet.bus.inbox()
        add_to_record(record, 100, "of an earlier session", "2020-01-01T00:00Z")
        add_to_record(record, 7)
        add_to_record(bus.folder / "record/subagents/agent-helper.jsonl", 2, "a subagent's")
        becomes(lambda: bus.operator.spending.of_request(request).output_tokens, 9)
        second = bob.send()
        has(Background(next_wake).result(), f"request {second}")
        terminal.puppet.bus.reply(second, "done")
        for ending in ("Stop", "Notification"):  # Only the second follows an interruption.
            run_hook(ending)
            becomes(bob.state, "idle")
            run_hook("UserPromptSubmit", session_id=bob, transcript_path=str(record))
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
    second = bob.send()
    bus.settle()
    agent.use_tokens(0, 0, 7)
    becomes(lambda: bus.operator.spending.of_request(request).output_tokens, 7)
    same(agent.has_wake_waiting(), False)
    agent.end_turn()
    has(agent.await_wake(), f"request {second}")
    agent.puppet.bus.inbox()
    agent.puppet.bus.reply(request, "done")
    agent.end_turn("The API is down")
    has(bus.reply(second, "report"), "API is down")
    becomes(bob.state, "idle")
    bus.operator.control.pause(bob)
    agent.write_in_new_conversation()
    becomes(bob.conversation, "ses_new")
    connecting.send_signal(signal.SIGHUP)  # as when its window is closed
    bus.output_of(connecting, 128 + signal.SIGHUP)
    await_exit(agent.puppet.process)
    same((bob.conversation(), bus.state(second)), ("ses_new", "open"))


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
