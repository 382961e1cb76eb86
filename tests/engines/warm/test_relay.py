"""A runner that has just started hears of a cancel through its listener."""

import pytest

from tests.harness.team import eventually
from tests.supervisor.watched import copy_code


@pytest.mark.parametrize("listener", ["runs", "is killed"])
def test_a_cancel_reaches_a_runner_that_does_not_listen_yet(team, warm, listener):
    code = copy_code(team.folder / "code")
    with (code / "wakebus/engines/limits.py").open("a") as file:
        file.write("RELAYED_SECONDS = 3600\n")
    team.env["PYTHONPATH"] = str(code)
    bob = warm.up("bob").wake("bob")
    bob.bus.inbox()
    listening = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'wakebus turn of bob'"
    assert not team.sql(f"{listening} AND datname = current_database()")
    if listener == "is killed":
        team.kill_listener()
    team.bus.cancel(bob.request)
    eventually(lambda: not bob.process.is_alive())
