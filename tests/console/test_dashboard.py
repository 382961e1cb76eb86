import psutil
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from tests.console.scenes import HOSTILE, ONLY_ACK, delegation, owe_a_retro_rfc
from tests.harness.team import PATIENCE, eventually
from wakebus.db.embedded import EmbeddedPostgres

from .served import Served, chromium

expect.set_options(timeout=PATIENCE * 1000)


def samples(served):
    families = text_string_to_metric_families(served.get("/metrics").text)
    return {(it.name, *it.labels.values()): it.value for f in families for it in f.samples}


def test_mail_needs_the_token_and_a_foreign_host_gets_nothing(team):
    _, second, _ = delegation(team)
    served = Served(team)
    for path in ("/", "/?token=wrong", "/?token=é", "/metrics", "/healthz", f"/mail/{second}"):
        text = served.get(path).text
        assert "secret wheel" not in text
        assert served.token not in text
    assert "lead → builder" in served.get("/").text
    assert served.get(f"/mail/{second}").status_code == 403
    for path in ("/", f"/mail/{second}"):
        assert "secret wheel" in served.get(f"{path}?token={served.token}").text
    assert served.get(f"/mail/99999?token={served.token}").status_code == 404

    for host in ("example.com", "127.0.0.1.example.com", "localhost@example.com", ""):
        assert served.get(f"/?token={served.token}", headers={"Host": host}).status_code == 403
    assert served.get("/", headers={"Host": "localhost:1234"}).status_code == 200
    assert served.get("/", "POST").status_code == 501
    sockets = psutil.Process(served.output.child.pid).net_connections()
    assert [it.laddr.ip for it in sockets if it.status == "LISTEN"] == ["127.0.0.1"]
    taken = served.origin.rpartition(":")[2]
    assert "--port 0" in team.cw("dashboard", "--port", taken, status=1).stderr


def test_health_needs_a_canary_to_have_passed_recently(team):
    delegation(team, host="alpha", supervisor={"canaries": ONLY_ACK})
    team.bus.enqueue("renders", "a")
    served = Served(team)
    unproven = served.get("/healthz")
    assert unproven.status_code == 503
    assert unproven.json()["reason"] == "No canary runs, so nothing shows that waking works"

    team.cw("monitor", "--once")
    eventually(lambda: served.get("/healthz").ok)
    assert {
        ("wakebus_healthy",): 1,
        ("wakebus_listener_up", "alpha"): 1,
        ("wakebus_seats", "waiting"): 1,
        ("wakebus_seat_tokens_total", "input", "lead"): 12_000,
        ("wakebus_open_requests",): 2,
        ("wakebus_jobs", "renders", "ready"): 1,
        ("wakebus_canary_ok", "ack", "alpha"): 1,
    }.items() <= samples(served).items()

    team.sql("UPDATE wakebus.canary_run SET at = at - interval '1 hour'")
    eventually(lambda: served.get("/healthz").status_code == 503)
    assert samples(served)["wakebus_healthy",] == 0

    team.sql("SELECT wakebus.record_canary('ack', 'alpha', 'ack', NULL, '1s')")
    eventually(lambda: '<rect class="bad"' in served.get("/").text)
    assert "<h1>The ack canary on alpha failed at the ack stage" in served.get("/").text


def test_the_page_in_a_browser_through_an_outage(embedded_team):
    team = embedded_team
    first, second, _ = delegation(team, HOSTILE + "w" * 300, supervisor={"canaries": ONLY_ACK})
    team.cw("monitor", "--once")
    served = Served(team)
    with chromium(team.folder / "user") as browser:
        page = browser.new_page(viewport={"width": 360, "height": 740})
        fetched, complaints = [], []
        page.on("request", lambda request: fetched.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))

        def assert_fits_and_holds_no_markup():
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert page.locator("main img, main script").count() == 0

        page.goto(served.url)
        expect(page.locator("h1")).to_have_text("Working")
        expect(page.locator("#requests")).to_contain_text("<script>alert(2)</script>{{7*7}}")
        assert page.locator("#canaries rect").count() == 1
        assert page.locator("#latency circle").count() == 2
        assert_fits_and_holds_no_markup()
        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2

        page.click(f"#requests a:text-is('#{first}')")
        expect(page.locator("pre")).to_contain_text("</pre><script>")
        expect(page.locator(".timeline b")).to_have_text(["sent", "acked", "booted", "read"])
        expect(page.locator("main")).to_contain_text(f"#{second}")
        assert_fits_and_holds_no_markup()
        unread = team.bus.handoff("operator", "Looking is not reading").id
        page.goto(served.url.replace("/?", f"/mail/{unread}?"))
        assert unread in [mail.id for mail in team.bus.inbox()]

        page.click(".brand")
        owe_a_retro_rfc(team)
        expect(page.locator("#incidents")).to_contain_text("0123456789ab")
        EmbeddedPostgres(team.home).stop()
        expect(page.locator("h1")).to_have_text("The database is down")
        assert page.reload().ok
        expect(page.locator("#incidents")).to_contain_text("Hotfix debt")
        assert served.get("/healthz").status_code == 503
        assert samples(served)["wakebus_database_up",] == 0
        assert ("wakebus_open_requests",) not in samples(served)
        assert complaints == []
        assert all(url.startswith(served.origin) for url in fetched)

        served.output.child.terminate()
        expect(page.locator("#lost")).to_be_visible()
