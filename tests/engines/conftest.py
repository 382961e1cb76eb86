from contextlib import ExitStack

import pytest

from tests.engines.seats import Agent


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    is_further_engine = any(it in ("opencode", "reasonix") for it in parameters)
    if is_further_engine and not item.get_closest_marker("every_engine"):
        item.add_marker("slow")


@pytest.fixture
def hire(team):
    """Makes an `Agent`. Nothing runs until its `up`, or the team's."""
    with ExitStack() as stack:

        def make(*names, **settings):
            agent = stack.enter_context(Agent(team, *names, **settings))
            stack.callback(agent.print_evidence)  # pytest shows it when the test fails
            return agent

        yield make


@pytest.fixture(params=["claude", "codex", "opencode", "reasonix"])
def agent(request, hire):
    return hire(request.param)
