import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.harness.cluster import Cluster
from tests.harness.team import Team

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A run in the background or under nohup ignores these, and would pass that on to what it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# Tests may be run from inside a seat's session, whose bus they must never reach.
for name in [name for name in os.environ if name.startswith(("CW_", "PG"))]:
    del os.environ[name]


@pytest.fixture
def short_tmp():
    """A folder whose path is short enough to hold sockets."""
    folder = Path(tempfile.mkdtemp(prefix="wb-", dir="/tmp")).resolve()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture
def team(short_tmp, cluster):
    """A project with a fresh database on the shared server. Nothing runs until `team.up()`."""
    with cluster.database() as url, Team(short_tmp, url) as made:
        yield made


@pytest.fixture
def embedded_team(short_tmp):
    """A project that runs its own embedded Postgres, which a test may stop or crash."""
    with Team(short_tmp, None) as made:
        yield made
