"""Turns of the real engines end when they should."""

import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.engines import homes
from tests.engines.colleague import Hold, answer
from tests.engines.dialects import Call
from tests.engines.model import Error
from tests.engines.tools import UNRESTRICTED, own, shell
from tests.harness.team import BIN, eventually
from wakebus.base.processes import Process

LONG_COMMAND = "sh -c 'trap \"\" TERM; echo $$ > pid; sleep 100'"


def running_command(team):
    pid = team.project / "pid"
    return Process.of(int(eventually(lambda: pid.exists() and pid.read_text().strip())))


def conversation(team):
    return team.sql("SELECT conversation FROM wakebus.seat WHERE name = 'builder'")[0][0]


def test_a_cancel_ends_the_turn_with_its_command_and_the_conversation_goes_on(team, agent):
    agent.settings["args"] = UNRESTRICTED[agent.engine]
    agent.script.work = lambda mail: [shell(agent, LONG_COMMAND), shell(agent, "touch pushed")]
    request = agent.up().send("the unwanted task")
    command = running_command(team)
    team.bus.cancel(request)
    agent.wait_until_ended()
    assert not command.is_alive()
    assert not (team.project / "pushed").exists()
    assert agent.metered_tokens() == agent.billed_tokens()

    agent.script.steps = []
    agent.script.work = lambda mail: [answer(mail)] if mail.kind == "request" else []
    assert agent.ask("the next task") == "did the next task"
    assert agent.model.requests[-1].mentions("the unwanted task")


def test_a_deadline_ends_a_turn_whose_model_hangs(team, hire):
    agent = hire("codex").up()
    agent.script.work = lambda mail: [Hold()]
    team.bus.handoff("builder", "the task", deadline=4)
    agent.wait_until_ended()
    assert "The turn was interrupted" in agent.transcript()


def test_a_turn_with_other_work_is_told_of_a_cancel_and_goes_on(team, hire):
    agent, hold = hire("claude").up(), Hold()
    team.cw("pause", "builder")
    unwanted, wanted = agent.send("the unwanted task"), agent.send("the wanted task")
    agent.script.work = lambda mail: [hold] if mail.id == unwanted else []
    team.cw("resume", "builder")
    hold.wait()
    agent.script.steps = [Call("reply", {"id": wanted, "body": "done"})]
    team.bus.cancel(unwanted)
    assert team.reply(wanted, "answer") == "done"
    told = "\n".join(text for _, text in agent.model.requests[2].news)
    assert str(unwanted) in told
    assert "cancelled" in told


def test_max_turn_fails_the_request_once(team, hire):
    agent = hire("reasonix", max_turn="2s")
    agent.script.work = lambda mail: [Hold()]
    request = agent.up().send("the task")
    assert "max_turn" in team.reply(request, "failure")
    agent.wait_until("asleep")
    assert team.wakes("builder") == ["boot"]


def test_max_turn_holds_for_zulu(team):
    program = team.folder / "bin/zulu"
    homes.write(program, "#!/bin/sh\necho $$ > pid\nexec /bin/sleep 100\n")
    program.chmod(0o700)
    seat = {"engine": "zulu", "max_turn": "2s", "env": {"PATH": str(program.parent)}}
    team.up({"builder": seat})
    assert "max_turn" in team.reply(team.bus.handoff("builder", "the task").id, "failure")
    assert not psutil.pid_exists(int((team.project / "pid").read_text()))


@pytest.mark.slow
def test_a_silent_engine_is_tried_again_but_a_long_tool_call_is_not_silence(team, hire):
    """The runner is started as a command, so that its ten minutes can be shortened."""
    agent = hire("claude")
    launch = {"engine": "claude", "args": UNRESTRICTED["claude"], "conversation": None}
    launch |= {"folder": str(team.folder), "nudge_socket": "", "max_turn": 600}
    launch |= {"approvals": False, "prices": {}, "role": ""}
    runner = f"""
import json, os, sys
from wakebus.engines import limits, runner
os.environ["CW_LAUNCH"] = json.dumps({launch!r})
after_call = limits.Limits.after_call
def shorten_once_it_is_up(self):
    limits.SILENCE_SECONDS = 2
    return after_call(self)
limits.Limits.after_call = shorten_once_it_is_up
sys.exit(runner.main())
"""
    agent.settings = {"command": [str(BIN / "python"), "-c", runner], "env": agent.env}
    agent.script.work = lambda mail: [shell(agent, "sleep 3.5; touch finished"), Hold()]
    request = agent.up().send("the task")
    assert "silent" in eventually(lambda: agent.session("failure"))
    assert (team.project / "finished").exists()
    assert team.bus.show(request)[0].state == "open"


@pytest.mark.slow
def test_a_server_that_claude_leaves_running_does_not_hold_up_the_next_request(team, hire):
    agent = hire("claude", args=UNRESTRICTED["claude"])
    serve = own("Bash", command=LONG_COMMAND, run_in_background=True)
    agent.script.work = lambda mail: [serve, answer(mail)]
    agent.up().ask("start the server")
    server = running_command(team)
    eventually(lambda: "That is all." in agent.transcript())
    agent.script.work = lambda mail: [answer(mail)]
    assert agent.ask("the next task") == "did the next task"
    assert not server.is_alive()


@pytest.mark.parametrize(
    ("engine", "args", "reason"),
    [
        ("claude", ["--max-budget-usd", "0.001"], "budget"),
        ("claude", ["--max-turns", "2"], "maximum number of turns"),
        ("reasonix", ["--max-steps", "2"], "max-steps"),
    ],
)
def test_an_engines_own_cap_is_final(team, hire, engine, args, reason):
    agent = hire(engine, args=args)
    agent.script.work = lambda mail: [Call("show", {"id": mail.id, "offset": n}) for n in range(20)]
    assert reason in team.reply(agent.up().send("the task"), "failure")
    agent.wait_until("asleep")
    assert team.wakes("builder") == ["boot"]
    assert agent.metered_tokens() == agent.billed_tokens()


def usage_limit(agent, resets):
    at = str(int(resets.timestamp()))
    if agent.engine == "claude":  # Only a subscription has such a limit.
        agent.env |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": homes.KEY}
        prefix = "anthropic-ratelimit-unified-"
        limit = {"status": "rejected", "reset": at, "representative-claim": "five_hour"}
        return Error("limit", 429, {prefix + name: value for name, value in limit.items()})
    if agent.engine == "codex":
        limit = {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": at}
        return Error("limit", 429, limit, {"type": "usage_limit_reached"})
    return Error("limit", 429, {"retry-after": "10800"})


def test_at_a_vendors_usage_limit_the_sender_hears_until_when(team, agent):
    resets = datetime.now(UTC) + timedelta(hours=3)
    agent.script.error = usage_limit(agent, resets)
    request = agent.up().send("the task")
    assert "until" in team.reply(request, "report")
    assert abs(agent.session("limited_until") - resets) < timedelta(minutes=2)
    assert team.bus.show(request)[0].state == "open"
    assert team.wakes("builder") == ["boot"]


@pytest.mark.slow
def test_work_goes_on_when_the_usage_limit_resets(team, hire):
    agent = hire("claude")
    usage_limit(agent, datetime.now(UTC))
    resets = []

    def script(request):
        resets.append(resets[0] if resets else datetime.now(UTC) + timedelta(seconds=5))
        is_limited = time.time() < int(resets[0].timestamp())
        return usage_limit(agent, resets[0]) if is_limited else agent.script(request)

    agent.model.script = script
    assert agent.up().ask("the task") == "did the task"
    assert team.wakes("builder") == ["boot", "boot"]


def retry_until(team, done):
    """Skips the backoff between tries."""

    def check():
        if team.sql("SELECT count(*) FROM wakebus.session WHERE running") == [(0,)]:
            team.cw("resume", "builder")
        return done()

    return eventually(check, timeout=120)


@pytest.mark.slow
def test_a_conversation_that_every_resume_chokes_on_is_replaced(team, agent):
    agent.up().ask("the poisoned task")
    agent.wait_until("asleep")
    agent.model.script = lambda r: Error("bad item") if r.mentions("poisoned") else agent.script(r)
    request = agent.send("the next task")
    assert retry_until(team, lambda: team.replies(request, "answer")) == ["did the next task"]
    assert team.wakes("builder") == ["boot"] * 3


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_a_conversation_that_is_too_long_is_replaced_at_once(team, hire, engine):
    agent = hire(engine).up()
    agent.ask("the long task")
    agent.wait_until("asleep")
    too_long = Error("prompt is too long", details={"code": "context_length_exceeded"})
    agent.model.script = lambda r: too_long if r.mentions("the long task") else agent.script(r)
    assert agent.ask("the next task") == "did the next task"
    assert team.wakes("builder") == ["boot", "boot"]


@pytest.mark.parametrize("error", [Error("credit is used up"), Error("log in again", 401)])
@pytest.mark.slow
def test_an_error_that_is_not_the_conversations_fault_keeps_it(team, hire, error):
    agent = hire("reasonix").up()
    agent.ask("the first task")
    agent.wait_until("asleep")
    kept, agent.script.error = conversation(team), error
    request = agent.send("the next task")
    retry_until(team, lambda: len(team.wakes("builder")) > 4)
    agent.script.error = None
    retry_until(team, lambda: team.replies(request, "answer"))
    assert conversation(team) == kept
    assert agent.model.requests[-1].mentions("the first task")


def test_the_asker_gets_the_last_words_of_an_agent_that_forgets_to_reply(team, hire):
    agent = hire("claude")
    findings = f"The bug is in line 7. My key is {homes.KEY}."
    agent.script.work = lambda mail: [findings]
    request = agent.up(remind_after="1s").send("find the bug")
    failure = team.reply(request, "failure")
    assert "The bug is in line 7." in failure
    assert homes.KEY not in failure
