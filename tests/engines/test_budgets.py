"""A looping model that answers at once, stopped by a budget on the real engines."""

import sys
import time

import psutil
import pytest

from tests.engines.colleague import answer
from tests.engines.dialects import INPUT_TOKENS, OUTPUT_TOKENS, Call
from tests.engines.seats import Agent
from tests.engines.tools import UNRESTRICTED, is_subagents, quick_step, shell, spawn_subagent
from tests.harness.team import eventually
from wakebus.db.embedded import EmbeddedPostgres

CALL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS


def loop(agent, before=None):
    agent.script.work = lambda mail: [
        *filter(None, [before]),
        *(quick_step(agent.engine, agent.team.project) for _ in range(99)),
    ]


def budget_of(calls):
    return f"{calls * CALL_TOKENS}tokens/1h"


def wait_until_quiet(agent):
    """For showing that no more calls come, which no event marks."""
    calls = -1
    while calls != len(agent.model.requests):
        calls = len(agent.model.requests)
        time.sleep(0.7)


@pytest.mark.every_engine
def test_a_loop_stops_at_the_budget_and_goes_on_in_its_conversation_when_there_is_more(team, agent):
    loop(agent)
    request = agent.up(budget=budget_of(5)).send("the task")
    agent.wait_until_ended()
    assert len(agent.model.requests) in (5, 6)
    assert agent.metered_tokens()[0] >= 5 * INPUT_TOKENS
    assert team.bus.show(request)[0].state == "open"
    assert "budget" in agent.transcript()

    stopped_after = len(agent.model.requests)
    agent.script.steps, agent.script.work = [], lambda mail: [answer(mail)]
    team.cw("budget", "add", "100000tokens")
    assert team.reply(request, "answer") == "did the task"
    assert agent.model.requests[stopped_after].mentions("the task")


def test_a_looping_subagent_stops_at_the_budget(agent):
    agent.settings["args"] = UNRESTRICTED[agent.engine]
    agent.model.script = lambda r: (
        quick_step(agent.engine, agent.team.project) if is_subagents(r) else agent.script(r)
    )
    agent.script.work = lambda mail: [spawn_subagent(agent), shell(agent, "sleep 30")]
    agent.up(budget=budget_of(6)).send("the task")
    agent.wait_until_ended()
    # opencode tells of the call that began a subagent only when that subagent has ended.
    assert 6 <= len(agent.model.requests) <= (8 if agent.engine == "opencode" else 7)
    assert agent.metered_tokens()[0] >= (len(agent.model.billed) - 1) * INPUT_TOKENS


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can pause an engine by itself")
def test_an_engine_cannot_outrun_a_runner_that_gets_no_cpu(agent):
    runner = []

    def starve_the_runner():
        runner.append(psutil.Process(agent.session("pid")))
        runner[0].suspend()

    loop(agent, before=starve_the_runner)
    agent.up(budget=budget_of(2)).send("the task")
    eventually(lambda: runner)
    wait_until_quiet(agent)
    runner[0].resume()
    agent.wait_until_ended()
    assert len(agent.model.requests) in (2, 3)


def test_seats_that_spend_at_once_each_start_at_most_one_more_call(team, hire):
    engines = ["claude", "codex", "reasonix"] * 2
    agents = [hire(engine, f"{engine}{number}") for number, engine in enumerate(engines)]
    started = []
    for agent in agents:
        loop(agent)

        def script(request, agent=agent):
            started.append((agent.name, time.time()))
            return agent.script(request)

        agent.model.script = script
    team.up({agent.name: agent.settings for agent in agents}, budget=budget_of(40))
    for agent in agents:
        agent.send("the task")
    for agent in agents:
        agent.wait_until_ended()
    [(exhausted,)] = team.sql("SELECT at FROM wakebus.model_call ORDER BY id OFFSET 39 LIMIT 1")
    late = [name for name, at in started if at > exhausted.timestamp()]
    assert len(late) == len(set(late))


@pytest.mark.parametrize("engine", ["claude", "reasonix"])
def test_a_budgeted_turn_waits_for_a_database_that_is_away(embedded_team, engine):
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    with Agent(team, engine) as agent:
        agent.script.work = lambda mail: [
            lambda: postgres.stop() and None,
            *(quick_step(agent.engine, agent.team.project) for _ in range(3)),
            answer(mail),
        ]
        request = agent.up().send("the task")
        eventually(lambda: len(agent.model.billed) >= 2)
        wait_until_quiet(agent)
        assert len(agent.model.requests) in (2, 3)
        postgres.start()
        assert team.reply(request, "answer") == "did the task"
        agent.wait_until("asleep")
        assert agent.metered_tokens() == agent.billed_tokens()


@pytest.mark.slow
def test_calls_that_could_not_be_recorded_are_counted_by_the_next_session(embedded_team):
    team, postgres = embedded_team, EmbeddedPostgres(embedded_team.home)
    with Agent(team, "claude") as agent:
        agent.script.work = lambda mail: [lambda: postgres.stop() and None, Call("team")]
        agent.up().send("the task")
        kept = team.home.seat_folder("builder") / "unrecorded-calls.json"
        eventually(kept.exists)
        for process in team.session_processes():
            psutil.Process(process.pid).terminate()
            assert process.wait(30)
        agent.script.work = lambda mail: [answer(mail)]
        postgres.start()
        agent.ask("the next task")
        agent.wait_until("asleep")
        assert agent.metered_tokens() == agent.billed_tokens()
        assert not kept.exists()
