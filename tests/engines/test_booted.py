"""The real engines, booted by mail."""

import json
import shutil

import psutil
import pytest

from tests.engines import homes
from tests.engines.colleague import Hold, answer
from tests.engines.dialects import INPUT_TOKENS, OUTPUT_TOKENS
from tests.engines.model import Error
from tests.engines.tools import STRICT, write_file
from tests.harness.team import eventually
from wakebus.engines import load


@pytest.mark.every_engine
def test_mail_boots_it_and_later_mail_resumes_the_conversation(team, agent):
    agent.up()
    assert agent.ask("the first task") == "did the first task"
    agent.wait_until("asleep")
    first = agent.model.requests[0]
    assert "a team's mail bus" in json.dumps(first.body)
    assert "the first task" not in json.dumps(first.body)

    assert agent.ask("the second task") == "did the second task"
    agent.wait_until("asleep")
    assert agent.model.requests[-1].mentions("the first task")
    assert team.wakes("builder") == ["boot", "boot"]
    # Each session made three requests: to read, to reply and to end its turn.
    used = team.sql("SELECT input_tokens, output_tokens FROM wakebus.session")
    assert used == [(3 * INPUT_TOKENS, 3 * OUTPUT_TOKENS)] * 2


def test_mail_sent_in_mid_turn_is_handled_before_it_stops(team, agent):
    assert agent.up().ask_in_mid_turn("the late task") == "did the late task"
    assert team.wakes("builder") == ["boot", "turn"]
    assert agent.model.requests[-1].mentions("the long task")


def test_a_conversation_that_is_gone_is_replaced_by_a_fresh_one(team, agent):
    agent.up()
    gone = "ses_gone" if agent.engine == "opencode" else "0199aaaa-0000-7000-8000-000000000000"
    team.sql("UPDATE wakebus.seat SET conversation = %s WHERE name = 'builder'", gone)
    assert agent.ask("the task") == "did the task"
    agent.wait_until("asleep")
    assert team.wakes("builder") == ["boot"]
    [(stored,)] = team.sql("SELECT conversation FROM wakebus.seat WHERE name = 'builder'")
    assert stored not in (gone, None)


@pytest.mark.slow
def test_a_lasting_model_error_in_mid_task_is_a_notice_and_the_work_resumes(team, agent):
    def run_out_of_credit():
        agent.script.error = Error(f"credit is used up for {homes.KEY}")
        return agent.script.error

    agent.script.work = lambda mail: [run_out_of_credit]
    request = agent.up().send("the task")
    notice = eventually(lambda: team.replies(request, "report"), timeout=120)[0]
    assert "credit is used up" in notice
    assert homes.KEY not in notice
    assert not any(homes.KEY in log.read_text() for log in team.home.logs.rglob("*.log"))
    assert team.bus.show(request)[0].state == "open"

    agent.script.work = lambda mail: [answer(mail)]
    agent.script.error = None
    if agent.engine != "reasonix":  # One engine is enough to sit out the backoff.
        team.cw("resume", "builder")
    assert team.reply(request, "answer") == "did the task"


@pytest.mark.parametrize("engine", ["claude", "reasonix"])
def test_an_engine_that_keeps_retrying_says_so_without_waiting_to_give_up(team, hire, engine):
    agent = hire(engine)
    agent.env.pop("CLAUDE_CODE_MAX_RETRIES", None)
    agent.script.error = Error("slow down", status=429)
    request = agent.up().send("the task")
    assert f"{engine} is retrying after API errors" in team.reply(request, "report")
    assert team.wakes("builder") == ["boot"]


def test_a_sender_is_told_the_same_thing_only_once(team):
    team.up(["bob"])
    request = team.bus.handoff("bob", "the task").id
    session = team.booted("bob").bus.session
    for notice in ("one", "two", "one"):
        session.report(notice=notice)
    assert team.replies(request, "report") == ["About bob: one", "About bob: two"]


@pytest.mark.slow
def test_a_missing_program_is_a_notice_and_the_request_is_answered_once_it_is_there(team, agent):
    programs = agent.home / "bin"
    programs.mkdir()
    (programs / "node").symlink_to(shutil.which("node"))
    agent.env["PATH"] = str(programs)
    request = agent.up().send("the task")
    assert f"npm install -g {load(agent.engine).package}" in team.reply(request, "report")

    (programs / agent.engine).symlink_to(homes.INSTALLED / agent.engine)
    team.cw("resume", "builder")
    assert team.reply(request, "answer") == "did the task"


@pytest.mark.slow
def test_without_approvals_a_denied_tool_is_named_and_the_settings_from_init_allow_it(team, agent):
    engine, (strict, tool) = agent.engine, STRICT[agent.engine]
    agent.settings["approvals"] = False
    made = team.project / "made.txt"
    agent.script.work = lambda mail: [answer(mail), write_file(agent)]

    def ask_under(settings):
        agent.settings |= {
            "args": settings.get("args", []),
            "env": agent.env | settings.get("env", {}),
        }
        request = agent.up().send("make a file")
        team.reply(request, "answer")
        agent.wait_until("asleep")
        return team.replies(request, "report")

    [notice] = ask_under(strict)
    assert f"was denied these tools: {tool}." in notice
    assert not made.exists()

    assert ask_under(load(engine).editing) == []
    assert made.read_text().strip() == "hello"


def test_an_engine_that_is_killed_at_work_fails_the_request(team, hire):
    agent, hold = hire("claude"), Hold()
    agent.script.work = lambda mail: [hold]
    request = agent.up().send("the task")
    hold.wait()
    [claude] = [it for it in psutil.Process(agent.session("pid")).children() if it.name() != "sh"]
    claude.kill()
    assert "status 137" in team.reply(request, "failure")


def test_an_argument_that_the_engine_rejects_reaches_the_sender(team, hire):
    request = hire("claude", args=["--no-such-option"]).up().send("the task")
    assert "unknown option '--no-such-option'" in team.reply(request, "report")


def test_an_emptied_key_leaves_claude_to_its_login_and_a_missing_login_is_a_failure(hire):
    agent = hire("claude")
    agent.env["ANTHROPIC_API_KEY"] = ""
    agent.up().send("the task")
    assert "Not logged in" in eventually(lambda: agent.session("failure"))
    assert agent.model.requests == []


def test_reset_and_fresh_when_done_leave_the_old_conversation_behind(team, hire):
    agent = hire("reasonix").up()

    def remembers(earlier, task):
        agent.ask(task)
        agent.wait_until("asleep")
        return agent.model.requests[-1].mentions(earlier)

    remembers("nothing", "task one")
    team.cw("reset", "builder")
    assert not remembers("task one", "task two")
    agent.settings["fresh_when_done"] = True
    agent.up()
    remembers("nothing", "task three")
    assert not remembers("task three", "task four")
