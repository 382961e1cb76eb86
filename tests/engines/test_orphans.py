import psutil

from tests.engines.test_budgets import loop, wait_until_quiet
from tests.harness.team import eventually


def test_an_engine_stops_spending_when_its_runner_is_killed_and_no_listener_runs(team, agent):
    loop(agent)
    agent.up().send("the task")
    eventually(lambda: len(agent.model.requests) > 3)
    runner = psutil.Process(agent.session("pid"))
    team.kill_listener()
    runner.kill()
    made = len(agent.model.requests)
    wait_until_quiet(agent)
    assert len(agent.model.requests) <= made + 2 < 99
