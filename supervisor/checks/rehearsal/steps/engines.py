"""Each engine's own part of the runner."""

import json
import shlex
import time
from decimal import Decimal
from functools import partial
from pathlib import Path

from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.agents.agent import GONE, Agent
from wakebus.supervisor.checks.rehearsal.agents.codex import Codex
from wakebus.supervisor.checks.rehearsal.agents.opencode import Opencode
from wakebus.supervisor.checks.rehearsal.agents.reasonix import Reasonix
from wakebus.supervisor.checks.rehearsal.agents.stand_ins import STAND_INS
from wakebus.supervisor.checks.rehearsal.trial import (
    SESSION,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import API_KEY

_METERED = [name for name in STAND_INS if name != "zulu"]
_OF_THE_CASE = {"engine": "CASE", "dir": "SEAT"}


@step(each=list(STAND_INS), bob={"args": ["--model", "any/chosen"], **_OF_THE_CASE})
def a_failed_turn_goes_on_in_its_conversation_and_answers(bus: Bus, bob: Seat, case: str) -> None:
    request = bob.send()
    first = STAND_INS[case](bob)
    has(first.prompt, f"request {request}")
    has(first.mcp.call("inbox"), f"#{request} request")
    has(first.mcp.instructions, bob, "colleague")
    first.end(error="The API is down")
    has(bob.failures()[0], "API is down")
    second = STAND_INS[case](bob)
    same((first.resumed, second.resumed), (None, first.conversation))
    has(second.prompt, f"request {request}")
    same([first.model(), second.model()], ["any/chosen"] * 2)
    second.answer(request)
    same((bus.state(request), bob.final_wakes(), bob.state()), ("answered", ["boot"] * 2, "asleep"))
    same(bob.failures()[1], None)


@step(each=_METERED, bob=_OF_THE_CASE)
def it_is_metered_and_its_calls_wait_for_approval(bus: Bus, bob: Seat, case: str) -> None:
    request = bob.send(budget="1000tokens")
    first = STAND_INS[case](bob)
    first.mcp.call("inbox")
    first.use_tokens(1, 100, 10)
    becomes(partial(bus.operator.spending.of_request, request), (101, 10, Decimal("0.000321")))
    same(first.may_run("make test"), False)
    has(first.refusal, "end your turn")
    first.end()
    [asked] = bob.pending_approvals()
    has(str(asked.input), "make test")
    same((bob.final_wakes(), bus.replies(request, "report")), (["boot"], []))

    bus.operator.approvals.approve(asked.id)
    second = STAND_INS[case](bob)
    same(
        [second.may_run(it) for it in ("make all", "make test", "make test")], [False, True, False]
    )
    same(bus.operator.spending.of_request(request).output_tokens, 10)
    second.use_tokens(1000, 0, 1)
    second.await_interruption()
    second.puppet.await_end()
    same((bob.final_wakes(), bus.state(request)), (["boot"] * 2, "open"))


@step(each=_METERED, bob=_OF_THE_CASE)
def its_words_and_calls_are_in_the_transcript_and_refusals_are_reported(
    bus: Bus, bob: Seat, case: str
) -> None:
    request = bob.send()
    agent = STAND_INS[case](bob)
    agent.run_command("make test", f"212 passed with {API_KEY}")
    agent.use_tokens(1_000_000, 0, 1)
    agent.run_command("make deploy", "", is_refused=True)
    agent.run_command(f"login {API_KEY}", f"{'x' * 180} {API_KEY}")  # where the line is cut
    agent.use_tokens(2_000_000, 0, 1)
    own = [it for name, it in agent.puppet.env.items() if name.endswith(("_TOKEN", "_PASSWORD"))]
    agent.say(" ".join(own))
    agent.stream(API_KEY[:12])
    agent.say(f"Nearly done\x1b[2J with {API_KEY}\n00:00:00 wakebus  A forged line")
    agent.answer(request)
    has(bus.reply(request, "report"), "denied")
    lacks(transcript := agent.transcript(bus.home), API_KEY[:12], "\x1b", "\n00:00:00 wakebus  A")
    lacks(transcript, *own)
    log = bus.home.session_log(bob, agent.puppet.session).read_text()
    lacks(log, API_KEY[:12], *own)
    lines = [" ".join(line.split()[1:]) for line in transcript.splitlines()]
    has(lines, "result 212 passed with [hidden]")
    has("\n".join(lines), "said Nearly done")
    has("\n".join(lines), "woken wakebus", " make test\n", "cost $3.00", "\nfailed ")


@step(each=[name for name in _METERED if name != "claude"], bob=_OF_THE_CASE)
def a_lost_or_full_conversation_is_replaced_and_a_limit_waited_out(
    bus: Bus, bob: Seat, case: str
) -> None:
    bus.sql("UPDATE wakebus.seat SET conversation = %s WHERE name = %s", GONE, bob)
    request = bob.send()
    STAND_INS[case](bob)
    (first := STAND_INS[case](bob)).mcp.call("inbox")
    same((first.resumed, bob.wakes()), (None, ["boot"]))
    for _ in range(3):
        first.retry()
    has(bus.reply(request, "report"), "Overloaded")
    first.end()
    same((reminded := STAND_INS[case](bob)).resumed, first.conversation)
    reminded.overflow()
    same((fresh := STAND_INS[case](bob)).resumed, None)
    fresh.reach_usage_limit(resets := int(time.time()) + 3600)
    same((bob.retry_at(), bus.state(request)), (resets, "open"))


@step(
    bob={
        "engine": "codex",
        "dir": "SEAT",
        "args": ["--model", "chosen", "--sandbox", "read-only", "--add-dir", "more", "-c", "a=1"],
    },
    ann={
        "engine": "codex",
        "dir": "SEAT",
        "approvals": False,
        "args": ["--oss", "--cd", "..", "--profile", "SEAT"],
    },
)
def codex_gets_the_seat_s_settings_and_asks_before_an_edit(bus: Bus, bob: Seat, ann: Seat) -> None:
    bob.send()
    agent = Codex(bob)
    same((agent.settings["model"], agent.settings["sandbox"]), ("chosen", "read-only"))
    has(agent.settings["runtimeWorkspaceRoots"], str(agent.puppet.folder / "more"))
    has(agent.puppet.arguments, "--config=a=1")
    same(agent.may_edit("../outside"), False)
    has(str([it.input for it in bob.pending_approvals()]), "../outside")
    same(agent.may_use_other_server(), False)
    has(str([it.input for it in bob.pending_approvals()]), "Delete?", "page")
    same((agent.may_use_network(), agent.may_run("make", "/elsewhere")), (False, False))
    has(str([it.input for it in bob.pending_approvals()]), "network", "/elsewhere")
    write_private(Path.home() / f".codex/{ann}.config.toml", "from_profile = true")
    capped = ann.send()
    same((agent := Codex(ann, may_ask=False)).may_run("make"), False)
    same((ann.pending_approvals(), agent.settings["model"]), ([], "configured"))
    chosen = [agent.settings[it] for it in ("modelProvider", "cwd", "config")]
    same(chosen, ["ollama", str(bus.folder), {"from_profile": True}])
    agent.refuse_edit_by_policy()
    agent.reach_own_cap()
    bus.reply(capped, "failure")
    has(bus.reply(capped, "report"), "apply_patch")


@step(
    bob={
        "engine": "reasonix",
        "dir": "SEAT",
        "args": ["--permission-mode", "read-only", "--max-steps", "9", "--add-dir", "more"],
    }
)
def reasonix_keeps_other_mcp_servers_and_needs_no_approval_for_ours(bus: Bus, bob: Seat) -> None:
    (servers := bus.folder / bob / ".mcp.json").write_text('{"mcpServers": {"mine": {}}}')
    request = bob.send()
    agent = Reasonix(bob, "read-only")
    has(json.loads(servers.read_text())["mcpServers"], "mine", "wakebus")
    lacks(servers.read_text(), bob, agent.puppet.env["CW_TOKEN"])
    has(agent.prompt, "colleague", "use_capability")
    same(agent.may_run("{}", "mcp__wakebus__inbox"), True)
    same(agent.option("max-steps"), "9")
    added = bus.folder / bob / "more/below"
    same([agent.may_write(added), agent.may_write(added, added / "../..")], [True, False])
    same(agent.may_write(added, needs_more=True), False)
    agent.ask_user()
    agent.reach_own_cap()
    bus.reply(request, "failure")


@step(
    bob={
        "engine": "opencode",
        "dir": "SEAT",
        "args": ["--agent=plan", "--variant=high", "--auto", "--other", "--dir=..", "--title=Mine"],
        "env": {
            "OPENCODE_PERMISSION": '{"edit": "deny"}',
            "OPENCODE_CONFIG_CONTENT": '{"mcp": {"mine": {}}}',
        },
    }
)
def opencode_gets_the_seat_s_settings_and_a_cut_off_call_counts(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    (refusing := Agent(bob).puppet).complain("No such option")
    refusing.exit(1)
    has(bob.failures()[0], "No such option")
    agent = Opencode(bob)
    same((agent.settings["agent"], agent.settings["variant"]), ("plan", "high"))
    has(agent.puppet.arguments, "--other")
    same((agent.puppet.folder, dict(agent.calls)["/session"]["title"]), (bus.folder, "Mine"))
    agent.ask_user()
    same(json.loads(agent.puppet.env["OPENCODE_PERMISSION"])["edit"], "deny")
    has(json.loads(agent.puppet.env["OPENCODE_CONFIG_CONTENT"])["mcp"], "mine")
    same(agent.may_run("make"), True)
    agent.compact()
    agent.use_tokens(1, 0, 5)
    agent.begin_command("sleep 600")
    agent.answer(request)
    same(bus.operator.spending.of_request(request).output_tokens, 10)
    same(bob.failures()[1:], [None])


@step(bob={"engine": "reasonix", "dir": "SEAT", "approvals": False, "args": ["--model", "chosen"]})
def reasonix_that_may_not_ask_runs_once_a_turn_in_one_conversation(bus: Bus, bob: Seat) -> None:
    for resumed in (None, bob):
        request = bob.send()
        agent = Agent(bob)
        same((agent.puppet.arguments[0], agent.option("resume")), ("run", resumed))
        same(agent.option("model"), "chosen")
        has(agent.option("allowed-tools"), "mcp__wakebus__reply")
        has(agent.puppet.wake, f"request {request}", "use_capability")
        same(agent.option("output-format"), "stream-json")
        agent.puppet.bus.reply(request, "done")
        agent.emit(kind="turn_started", sessionId=bob)
        agent.emit(kind="turn_done")
        agent.puppet.exit()


@step(
    each=["reasonix/bin/reasonix.js", "my-wrapper"],
    bob={"engine": "reasonix", "dir": "SEAT", "env": {"PATH": "bin"}, "args": ["--only-for-run"]},
)
def only_npm_s_launcher_is_skipped(bus: Bus, bob: Seat, case: str) -> None:
    modules = bus.folder / bob / "node_modules"
    native = "@reasonix/cli-any/bin/reasonix"
    for name in (case, native):
        script = f'#!/bin/sh\n[ "$1" = --version ] || exec {shlex.join(SESSION)} {name} $1\n'
        write_private(modules / name, script, 0o700)
    (modules.parent / "bin").mkdir()
    (modules.parent / "bin/reasonix").symlink_to(modules / case)
    bob.send()
    same(bob.booted().arguments, [case if case == "my-wrapper" else native, "run"])
