"""An engine's booted session under the real runner: its turns, conversation and failures."""

import json
import os
import re
import signal
import time

from wakebus.home.paths import write_private
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.agents.stand_ins import STAND_INS
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    HUMAN,
    Bus,
    Seat,
    eventually,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import API_KEY, GITHUB_TOKENS
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


def _at_work(seat: Seat) -> tuple[int, Claude]:
    request = seat.send()
    agent = Claude(seat)
    has(agent.mcp.call("inbox"), f"#{request} request")
    return request, agent


@step(bob={"args": ["--model", "chosen"], "dir": "elsewhere", "env": {"MINE": "yes"}, **ENGINE})
def an_engine_is_booted_and_answers_through_mcp(bus: Bus, bob: Seat) -> None:
    request = bob.send("secret plans")
    agent = Claude(bob)
    engine = agent.puppet
    has(agent.prompt, f"request {request} from operator")
    lacks(agent.prompt, "secret")
    has(" ".join(engine.arguments), "--model chosen")
    lacks(" ".join(engine.arguments), "git commit")
    same((agent.option("allowedTools"), agent.resumed), ("mcp__wakebus", None))
    same([it for it in engine.arguments if re.search("bypass|dangerous|permission-mode", it)], [])
    same((engine.folder, engine.env.get("MINE")), (bus.folder / "elsewhere", "yes"))
    lacks(engine.env, "CLAUDECODE")
    same(json.loads(engine.env["CW_LAUNCH"])["max_turn"], 3 * 3600)
    lacks(engine.env.values(), *GITHUB_TOKENS.values())
    has(agent.mcp.call("inbox"), "secret plans")
    agent.stream("a piece of text")
    agent.say(f"My key is {API_KEY}, and that is all")
    agent.answer(request)
    same((bus.replies(request, "answer"), bus.replies(request, "report")), (["done"], []))
    same((bob.final_wakes(), bob.state()), (["boot"], "asleep"))
    for log in (bus.cw("logs", bob), bus.home.session_log(bob, engine.session).read_text()):
        has(log, "and that is all")
        lacks(log, API_KEY, "a piece of text")


@step(bob=ENGINE)
def later_mail_goes_on_in_the_same_conversation_until_a_reset(bus: Bus, bob: Seat) -> None:
    first, agent = _at_work(bob)
    conversation, second = agent.conversation, bob.send()
    agent.mcp.call("reply", id=first, body="done")
    agent.end_turn()
    agent = Claude(bob)
    has(agent.prompt, f"request {second}")
    same((agent.resumed, bob.wakes()), (conversation, ["boot", "turn"]))
    agent.answer(second)

    for expected in (conversation, None):
        request = bob.send()
        same((agent := Claude(bob)).resumed, expected)
        agent.answer(request)
        bus.operator.control.reset(bob)


@step(bob={"fresh_when_done": True, **ENGINE}, ceo=HUMAN)
def fresh_when_done_keeps_a_conversation_only_while_work_is_open(
    bus: Bus, bob: Seat, ceo: Seat
) -> None:
    request, first = _at_work(bob)
    first.end_session()
    same((reminded := Claude(bob)).resumed, first.conversation)
    asked = reminded.puppet.bus.handoff(ceo, "Which one?").id
    reminded.answer(request)
    bus.settle()
    bus.acting_as(ceo).reply(asked, "This one")
    same((answered := Claude(bob)).resumed, first.conversation)
    answered.mcp.call("inbox")
    answered.end()
    bus.settle()
    bob.send()
    same(Claude(bob).resumed, None)


@step(bob=ENGINE, each=["gone", "too long"])
def a_conversation_that_cannot_go_on_is_replaced(bus: Bus, bob: Seat, case: str) -> None:
    request, agent = _at_work(bob)
    agent.mcp.call("reply", id=request, body="later", wake_in="1h")
    agent.end_session()
    later = bob.send()
    agent = Claude(bob, starts=case != "gone")
    if case == "gone":
        agent.end_turn(is_error=True, errors=["No conversation found with that session ID"])
    else:
        agent.end_turn(is_error=True, result="Too long", terminal_reason="prompt_too_long")
    fresh = Claude(bob)
    same((fresh.resumed, bob.wakes()), (None, ["boot", "boot"]))
    has(fresh.mcp.call("inbox"), f"#{request} request", f"#{later} request")


@step(bob=ENGINE, each=["an API error", "an exit in mid-turn", "an exit at its start"])
def a_failed_turn_is_tried_again(bus: Bus, bob: Seat, case: str) -> None:
    if case == "an API error":
        request, agent = _at_work(bob)
        with_room = {"status": "allowed", "resetsAt": int(time.time()) + 3600}
        agent.emit(type="rate_limit_event", rate_limit_info=with_room)
        agent.end_session(is_error=True, result=f"No key {API_KEY}", api_error_status=401)
    elif case == "an exit in mid-turn":
        request, agent = _at_work(bob)
        agent.puppet.exit(0)
    else:
        request = bob.send()
        (agent := Claude(bob, starts=False)).puppet.complain(f"No such option: {API_KEY}")
        agent.puppet.exit(1)
        has(bob.failures()[0], "No such option")
    lacks(bob.failures()[0], API_KEY)
    again = Claude(bob)
    same(again.resumed, None if case == "an exit at its start" else agent.conversation)
    has(again.mcp.call("inbox"), f"#{request} request")
    same((bus.state(request), bus.replies(request, "reminder")), ("open", []))


@step(bob=ENGINE)
def a_usage_limit_is_waited_out(bus: Bus, bob: Seat) -> None:
    request, agent = _at_work(bob)
    for attempt in (1, 2, 3):
        agent.emit(type="system", subtype="api_retry", attempt=attempt, error="overloaded")
    has(bus.reply(request, "report"), "overloaded")
    resets = int(time.time()) + 3600
    agent.emit(type="rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": resets})
    agent.end_session(is_error=True, result="Limit reached")
    same((bob.retry_at(), len(bus.replies(request, "report"))), (resets, 2))
    same((bob.final_wakes(), bus.state(request)), (["boot"], "open"))
    bus.operator.control.resume(bob)
    has(Claude(bob).prompt, f"request {request}")


@step(bob=ENGINE, each=["is killed", "reaches its own cap"])
def requests_fail_when_the_engine(bus: Bus, bob: Seat, case: str) -> None:
    request, agent = _at_work(bob)
    agent.call_model(output=1)
    if case == "is killed":
        agent.puppet.kill()
        has(bus.reply(request, "failure"), "137")
    else:
        agent.say(f"Half of it is done with {API_KEY}")
        aside = {"content": [{"type": "text", "text": "A subagent's words"}]}
        agent.emit(type="assistant", message=aside, parent_tool_use_id="one")
        agent.end_turn(is_error=True, subtype="error_max_budget_usd", result="Over its budget")
        lacks(bus.reply(request, "failure"), API_KEY)
        has(bus.reply(request, "failure"), "Over its budget", "Half of it is done")
    agent.puppet.await_end()
    same(bob.final_wakes(), ["boot"])


@step(bob=ENGINE)
def an_engine_that_would_wait_long_to_retry_is_booted_again_then(bus: Bus, bob: Seat) -> None:
    request, agent = _at_work(bob)
    agent.emit(type="system", subtype="api_retry", attempt=1, error="429", retry_delay_ms=3_600_000)
    agent.await_interruption()
    bus.reply(request, "report")
    same((bob.final_wakes(), bob.state(), bus.state(request)), (["boot"], "deferred", "open"))


@step(bob=ENGINE)
def a_conversation_that_is_rejected_twice_is_replaced_if_that_helps(bus: Bus, bob: Seat) -> None:
    request, first = _at_work(bob)
    first.answer(request)
    bob.send()
    for _ in range(2):
        same((agent := Claude(bob)).resumed, first.conversation)
        agent.end_turn(is_error=True, result="Bad request", api_error_status=400)
    same(((fresh := Claude(bob)).resumed, bob.wakes()), (None, ["boot"] * 3))
    fresh.end_session(is_error=True, result="No credit", api_error_status=400)
    same(bob.conversation(), first.conversation)


@step(each=["codex", "opencode", "reasonix"], bob={"engine": "CASE", "dir": "SEAT"})
def each_engine_s_http_400_counts_as_a_rejection(bus: Bus, bob: Seat, case: str) -> None:
    bus.sql("UPDATE wakebus.seat SET conversation = 'ses_earlier' WHERE name = %s", bob)
    bob.send()
    for _ in range(2):
        same((agent := STAND_INS[case](bob)).resumed, "ses_earlier")
        agent.reject()
    same(STAND_INS[case](bob).resumed, None)


@step(bob=ENGINE)
def an_engine_does_not_outlive_its_runner(bus: Bus, bob: Seat) -> None:
    request, agent = _at_work(bob)
    os.kill(eventually(lambda: bob.teammate().pid, "the runner's pid"), signal.SIGKILL)
    await_exit(agent.puppet.process)
    has(bus.reply(request, "failure"), "signal 9")


@step(bob={"env": {"PATH": "/no/such/folder"}, **ENGINE})
def a_missing_engine_is_named_and_its_request_stays_open(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    trouble = "SELECT trouble FROM wakebus.seat WHERE name = %s AND trouble IS NOT NULL"
    has(eventually(lambda: bus.column(trouble, bob), "the cause")[0], "claude", "npm install")
    same(bus.state(request), "open")


@step(bob={"engine": "reasonix", "dir": "SEAT", "env": {"PATH": "bin"}, "approvals": False})
def reasonix_2_is_refused_and_its_mail_waits(bus: Bus, bob: Seat) -> None:
    write_private(bus.folder / bob / "bin/reasonix", "#!/bin/sh\necho 2.0.0\n", 0o700)
    request = bob.send()
    failure = eventually(lambda: next(iter(bob.failures()), None), "the refusal")
    has(failure, "version 2.0.0", "npm install -g reasonix@1.")
    same(bus.state(request), "open")
