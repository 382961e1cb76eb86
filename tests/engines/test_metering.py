"""What the real engines spend is what is recorded."""

from decimal import Decimal
from threading import Event

import pytest

from tests.engines.colleague import Hold, answer
from tests.engines.dialects import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Call
from tests.engines.tools import UNRESTRICTED, is_subagents, shell, spawn_subagent
from tests.harness.team import PATIENCE, eventually
from wakebus.config.spending import CAUTIOUS_PRICE, Price
from wakebus.engines.events import Usage
from wakebus.engines.prices import priced


@pytest.mark.every_engine
def test_every_call_counts_once_with_subagents_and_across_resumes(team, agent):
    subagent_steps, finished = [shell(agent, "echo one"), shell(agent, "echo two")], Event()

    def script(request):
        if not is_subagents(request):
            return agent.script(request)
        return subagent_steps.pop(0) if subagent_steps else finished.set() or "My part is done."

    def wait_for_subagent():  # codex does not wait by itself
        assert finished.wait(PATIENCE)
        return shell(agent, "sleep 0.3")

    agent.model.script = script
    agent.settings["args"] = UNRESTRICTED[agent.engine]
    agent.script.work = lambda mail: [spawn_subagent(agent), wait_for_subagent, answer(mail)]
    agent.up().ask("the first task")
    agent.wait_until("asleep")
    assert agent.metered_tokens() == agent.billed_tokens()

    agent.script.work = lambda mail: [answer(mail)]
    agent.ask("the second task")
    agent.wait_until("asleep")
    calls = team.sql(
        "SELECT input_tokens + cache_read_tokens + cache_write_tokens, cache_read_tokens,"
        " output_tokens FROM wakebus.model_call"
    )
    assert calls == [(INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS)] * len(agent.model.billed)
    assert agent.model.side_requests == []


def test_calls_are_recorded_as_they_end_and_a_stopped_turn_keeps_them(team, agent):
    hold = Hold()
    agent.script.work = lambda mail: [Call("team"), hold]
    agent.up().send("the task")
    hold.wait()
    eventually(lambda: agent.metered_tokens() == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS))
    team.cw("stop", "builder")
    agent.wait_until_ended()
    assert agent.metered_tokens() == agent.billed_tokens()


def test_claudes_calls_cost_their_list_price(team, hire):
    agent = hire("claude", args=["--model", "claude-sonnet-4-5"]).up()
    agent.ask("the task")
    agent.wait_until("asleep")
    [used] = team.bus.spending.by_seat()
    # 50 tokens at $3, 30 cache reads at $0.30, 20 cache writes at $3.75 and 7 of output at $15.
    assert (used.usd, used.price_known) == (3 * Decimal("0.000339"), True)


def test_an_unknown_model_costs_the_cautious_price_until_prices_names_it(team, hire):
    agent = hire("reasonix")
    for prices in ({}, {"m": {"input": 1, "output": 10, "cache_read": 0}}):
        agent.up(prices=prices).ask("the task")
        agent.wait_until("asleep")
    costs = team.sql("SELECT usd FROM wakebus.model_call ORDER BY id")
    assert costs == [(CAUTIOUS_PRICE.usd(70, 30, 0, 7),)] * 3 + [(Decimal("0.00014"),)] * 3


@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        (Usage("claude-sonnet-4-5[1m]", 1000, 0, 0, 0), "0.003"),
        (Usage("claude-sonnet-4-5", 0, 0, 1000, 0, hour_cache_write_tokens=1000), "0.006"),
        (Usage("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 1000, 0, 0, 0), "0.003"),
        (Usage("gpt-5", 1000, 0, 0, 0, provider="my-gateway"), "0.00125"),
        (Usage("gpt-5", 1000, 0, 0, 0, provider="local"), "0"),
    ],
)
def test_a_model_is_priced_under_the_names_that_engines_give_it(usage, usd):
    call = priced(usage, {"local/gpt-5": Price(Decimal(0), Decimal(0))})
    assert (call.usd, call.price_known) == (Decimal(usd), True)


def test_a_command_seat_reports_its_calls_and_is_told_when_to_stop(team):
    prices = {"mine": {"input": 1000, "output": 2000}}
    team.up({"bob": team.puppet(budget="2usd/1h")}, prices=prices)
    team.bus.handoff("bob", "the task")
    env = team.booted("bob").env
    for _ in range(2):
        team.cw("usage", "mine", "--input", 300, "--output", 100, "--key", "first", env=env)
    assert [used.usd for used in team.bus.spending.by_seat()] == [Decimal("0.5")]

    assert "--usd" in team.cw("usage", "mine", "--usd", "lots", env=env, status=2).stderr
    team.kill_listener()  # It would end the session, and this command with it, before the exit.
    assert "budget" in team.cw("usage", "mine", "--usd", "1.5", env=env, status=1).stderr
    assert [used.usd for used in team.bus.spending.by_seat()] == [Decimal(2)]
