import os

import pytest

from tests.harness.team import Team
from wakebus.supervisor.store import Store

from .fake_github import FakeGitHub
from .watched import Watched, copy_code


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(autouse=True)
def no_real_github(monkeypatch):
    """With no token nothing is sent, and with one it could only go to this machine."""
    monkeypatch.delenv("CW_GITHUB_TOKEN", raising=False)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def github(no_real_github, monkeypatch):
    fake = FakeGitHub()
    for name, value in fake.environ().items():
        monkeypatch.setenv(name, value)
    yield fake
    fake.close()
    assert fake.violations == []


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "supervisor")


@pytest.fixture(scope="session")
def code(tmp_path_factory):
    """A copy, since an edit to the checkout during a test would make its listener stale."""
    return copy_code(tmp_path_factory.mktemp("code"))


@pytest.fixture
def watched(team, github, code):
    return Watched(team, github, code)


@pytest.fixture
def beta(watched, short_tmp, code):
    """A second host, with no seats."""
    with Team(short_tmp / "beta", watched.team.url) as team:
        other = Watched(team, watched.github, code, host="beta").only()
        other.seats = {}
        yield other
