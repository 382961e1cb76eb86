import pytest

from tests.client.jobs.crew import Crew


@pytest.fixture
def crew(team):
    """Workers for the queue `q`. No listener runs: jobs need none."""
    team.write({"bob": team.puppet()})
    with Crew(team) as made:
        yield made
