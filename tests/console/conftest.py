from contextlib import closing

import pytest

from tests.sql.stage import Stage


@pytest.fixture
def stage(team):
    with closing(Stage(team)) as made:
        yield made.up("lead tester")
