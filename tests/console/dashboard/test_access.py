import sys

import psutil

from tests.console.dashboard.served import Served
from tests.console.scenes import delegation
from tests.harness.team import eventually

PUBLIC = "https://studio.example.ts.net"

# A script, as an agent might write one after finding the token's file.
PAUSE_EVERYONE = """
import pathlib, sys, urllib.error, urllib.request as http
headers = {"Authorization": "Bearer " + sys.argv[2], "Content-Type": "application/json"}
request = http.Request(sys.argv[1] + "/actions", b'{"action": "pause"}', headers)
try:
    said = http.build_opener(http.ProxyHandler({})).open(request).read()
except urllib.error.HTTPError as error:
    said = error.read()
pathlib.Path("draft").write_bytes(said)
pathlib.Path("draft").rename("said")
"""


def test_mail_needs_the_token_and_a_foreign_host_gets_nothing(team):
    _, second, builder = delegation(team)
    builder.bus.handoff("operator", "Which secret wheel?")
    builder.bus.session.ask_permission("Bash", {"command": "make secret wheel"})
    served = Served(team)
    private = ["/tasks", "/mail", f"/mail/{second}"]
    for path in ["/", "/?token=wrong", "/?token=é", "/metrics", "/healthz", "/seats", *private]:
        text = served.get(path).text
        assert "secret wheel" not in text
        assert "data-action" not in text
        assert served.token not in text
    assert f'id="request-{second}"' in served.get("/").text
    assert {served.get(path).status_code for path in [*private, "/sessions/lead"]} == {403}
    for path in ["/", *private]:
        text = served.read(path).text
        assert "secret wheel" in text
        assert served.token not in text

    for host in ("example.com", "127.0.0.1.example.com", "localhost@example.com", ""):
        assert served.get(f"/?token={served.token}", headers={"Host": host}).status_code == 403
    assert served.get("/", headers={"Host": "localhost:1234"}).status_code == 200
    sockets = psutil.Process(served.output.child.pid).net_connections()
    assert [it.laddr.ip for it in sockets if it.status == "LISTEN"] == ["127.0.0.1"]
    taken = served.origin.rpartition(":")[2]
    assert "--port 0" in team.cw("dashboard", "--port", taken, status=1).stderr


def test_an_action_needs_the_token_and_the_dashboards_own_page(team):
    team.up(["lead"])
    served = Served(team)
    for headers in (
        {"Authorization": ""},
        {"Authorization": "Bearer wrong"},
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
        {"Content-Type": "application/x-www-form-urlencoded"},
    ):
        assert served.act("pause", headers).status_code == 403, headers
    assert served.read("/actions", action="pause").status_code == 405
    assert "access-control-allow-origin" not in served.get("/actions", "OPTIONS").headers
    assert team.state("lead") == "asleep"
    assert served.act("pause", {"Origin": served.origin}).ok
    assert team.state("lead") == "paused"


def test_the_cookie_outlasts_a_restart_and_not_a_rotation(team):
    team.up(["lead"])
    first = Served(team)
    response = first.read("/")
    assert "HttpOnly" in response.headers["set-cookie"]
    assert (team.home.path / "dashboard-token").stat().st_mode & 0o077 == 0
    first.output.child.terminate()

    second = Served(team)
    assert second.get("/mail", cookies=response.cookies).ok
    rotated = team.json("dashboard", "--rotate")["url"]
    refused = second.get("/mail", cookies=response.cookies)
    assert (refused.status_code, "no longer valid" in refused.text) == (403, True)
    assert second.act("pause").status_code == 403
    assert second.get("/mail", params={"token": rotated}).ok  # pasted whole into the form


def test_through_a_proxy_only_health_is_shown_without_the_token(team):
    team.write(["lead"], dashboard={"url": "HTTPS://Studio.example.ts.net:443/"})
    served = Served(team)
    as_proxy = {"Host": "studio.example.ts.net"}
    for headers in (as_proxy, {"X-Forwarded-For": "192.0.2.1"}):
        assert "<nav" not in served.get("/", headers=headers).text
        assert "<nav" not in served.get("/nowhere", headers=headers).text
        assert served.get("/health", headers=headers).status_code == 403
        assert served.get("/metrics", headers=headers).status_code == 403
        assert "healthy" in served.get("/healthz", headers=headers).json()
    signed_in = served.get(f"/?token={served.token}", headers=as_proxy)
    assert "<nav" in signed_in.text
    assert "Secure" in signed_in.headers["set-cookie"]
    for headers in (as_proxy, {}):  # A proxy may pass the host on, or not.
        assert served.act("nothing", headers | {"Origin": PUBLIC}).status_code == 400

    team.write(["lead"], dashboard={"url": "https://me:hunter2@example.com/bus"})
    refusal = team.cw("up", status=2).stderr
    assert "no path or password" in refusal
    assert "hunter2" not in refusal


def test_a_session_can_neither_start_it_nor_use_the_token(team):
    team.write([])
    served = Served(team)
    script = [sys.executable, "-c", PAUSE_EVERYONE, served.origin, served.token]
    team.up({"lead": team.puppet(), "sly": {"command": ["env", "-i", *script]}})
    team.bus.handoff("sly", "Go")
    eventually((team.project / "said").exists)
    assert "inside a session" in (team.project / "said").read_text()
    assert team.state("lead") == "asleep"

    team.bus.handoff("lead", "Go")
    environment = team.booted("lead").env
    for options in ([], ["--rotate"]):
        assert (
            "Only an operator" in team.cw("dashboard", *options, env=environment, status=1).stderr
        )
