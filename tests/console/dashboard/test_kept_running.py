import os
import signal
import socket

import pytest

from tests.console.dashboard.served import Client
from tests.console.scenes import ONLY_ACK
from tests.harness.team import PATIENCE, eventually
from tests.host.managed import under_stand_in_systemd
from wakebus.host.daemons import find_daemon, kill_daemon

PUBLIC = "https://studio.example.ts.net"


@pytest.fixture
def taken():
    """A port, which the test frees when it wants the dashboard to have it."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder


def settings(taken):
    return {"url": PUBLIC, "port": taken.getsockname()[1]}


def running(team):
    return find_daemon(team.home, "dashboard")


def test_up_keeps_it_running_through_crashes_and_down_ends_it(team, taken, request):
    request.addfinalizer(lambda: kill_daemon(team.home, "dashboard"))
    assert "Warning: the dashboard" in team.up(["lead"], dashboard=settings(taken)).stdout
    taken.close()
    assert PUBLIC in team.up().stdout
    links = team.json("dashboard")
    client = Client(links["url"])
    assert links["public_url"] == f"{PUBLIC}/?token={client.token}"
    assert client.act("pause", {"Host": "studio.example.ts.net", "Origin": PUBLIC}).ok

    first = running(team)
    team.up()
    assert running(team) == first
    os.kill(first.pid, signal.SIGKILL)
    eventually(lambda: running(team) not in (None, first))
    assert client.read("/mail").ok

    second = running(team)
    team.kill_listener()
    eventually(lambda: "No listener is running" in client.read("/").text)
    team.up()
    assert not second.is_alive()
    assert client.read("/mail").ok

    third = running(team)
    team.kill_listener()
    team.cw("down")
    assert not third.is_alive()
    assert client.token not in (team.home.logs / "listener.log").read_text()


def test_it_runs_under_services_until_its_url_is_taken_out(embedded_team, taken):
    embedded_team.write(["lead"], dashboard=settings(taken), supervisor={"canaries": ONLY_ACK})
    taken.close()
    with under_stand_in_systemd(embedded_team) as team:
        team.cw("service", "install", "--manager", "systemd")
        team.up()
        assert Client(team.json("dashboard")["url"]).read("/mail").ok
        dashboard = running(team)
        team.up(["lead"], supervisor={"canaries": ONLY_ACK})
        assert dashboard.wait(PATIENCE)
        assert running(team) is None
