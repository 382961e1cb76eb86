from contextlib import ExitStack

import pytest

from tests.engines.seats import Agent


@pytest.fixture
def hire(team):
    """Makes an `Agent`. Nothing runs until its `up`, or the team's."""
    with ExitStack() as stack:
        yield lambda *names, **settings: stack.enter_context(Agent(team, *names, **settings))


@pytest.fixture(params=["claude", "codex", "opencode", "reasonix"])
def agent(request, hire):
    return hire(request.param)
