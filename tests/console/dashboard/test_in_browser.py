import re
from decimal import Decimal

from playwright.sync_api import expect

from tests.console.dashboard.served import Served
from tests.console.scenes import HOSTILE, ONLY_ACK, delegation, owe_a_retro_rfc
from tests.harness.team import PATIENCE, eventually
from wakebus.client.approvals import describe_input
from wakebus.client.spending import ModelCall
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.supervisor.results import Problem, utc_now
from wakebus.supervisor.state import Incident, Span
from wakebus.supervisor.store import Store

LONG_NAME = "the-seat-that-reviews-every-change-to-billing-before-its-release"
ISSUE = "https://github.com/acme/app/issues/12"


def press(page, within, label):
    """Returns the answer to the action, once it has come."""
    page.wait_for_load_state()
    with page.expect_response("**/actions") as answer:
        page.locator(within).get_by_role("button", name=label, exact=True).click()
    return answer.value.text().strip()


def refresh_now(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def spend(session, usd):
    call = ModelCall(usd, "model", 1_234_567, 98_765_432, 0, 456_789, Decimal(usd))
    session.bus.session.record_calls([call])


def test_a_person_answers_approves_and_denies_on_a_phone(team, page):
    team.up({"builder": team.puppet(), "ann": {"human": True}})
    team.bus.handoff("builder", "Build")
    builder = team.booted("builder")
    builder.bus.inbox()
    question = builder.bus.handoff("ann", "האם למחוק את config.yaml מהשרת?").id
    calls = [{"command": f"{HOSTILE}\n\u202e{'x' * 3000}; rm {n}", "force": True} for n in range(3)]
    for call in calls:
        builder.bus.session.ask_permission("Bash", call)
    once, always, denied = (f"#need-approval-{it.id}" for it in team.bus.approvals.pending())

    page.goto(Served(team).url)
    expect(page).to_have_title(re.compile(r"^\(4\) "))
    assert "token" not in page.url
    assert page.locator(f"{once} .call div").all_text_contents() == describe_input(calls[0])
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.locator(once).get_by_role("button", name="Approve once").dblclick()
    expect(page.locator(once)).to_have_count(0)
    press(page, always, "Always")
    expect(page.locator(always)).to_have_count(0)
    page.locator(f"{denied} input").fill("Not that one")
    page.keyboard.press("Enter")
    expect(page.locator(denied)).to_have_count(0)
    decided = team.sql("SELECT state, reason FROM wakebus.approval ORDER BY id")
    assert decided == [("once", None), ("always", None), ("denied", "Not that one")]

    page.locator(f"#answer-{question}").fill("No.\nKeep it & <all> 100%")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#needs")).to_have_count(0)
    assert team.replies(question, "answer") == ["No.\nKeep it & <all> 100%"]
    expect(page).not_to_have_title(re.compile(r"^\("))

    page.click("nav a:text('Seats')")
    press(page, "#grants li:has-text('always')", "Revoke")
    expect(page.locator("#grants li")).to_have_count(1)
    assert [it.state for it in team.bus.approvals.grants()] == ["once"]


def test_a_person_deals_with_a_failure_a_budget_and_a_seat(team, page):
    first, second, builder = delegation(team, budget="5usd/24h")
    spend(builder, "1.25")
    builder.exit(3)
    lead = team.booted("lead")
    page.goto(Served(team).url)
    failure = f"#need-failure-{second}"
    expect(page.locator(failure)).to_contain_text("builder exited with status 3")
    expect(page.locator(failure)).to_contain_text("the puppet's last words")
    expect(page.locator(f"#task-{first}-{second}")).to_contain_text("$1.25")
    page.locator(failure).get_by_role("link", name="Transcript").click()
    expect(page.locator("#transcript")).to_contain_text("the puppet's last words")
    page.go_back()
    press(page, failure, "Dismiss")
    expect(page.locator("#needs")).to_have_count(0)

    press(page, "#seat-lead", "Stop")
    assert lead.process.wait(PATIENCE)
    assert press(page, "#seat-lead", "Resume") == "Resumed lead."
    request = team.bus.handoff("tester", "Test").id
    tester = team.booted("tester")
    tester.bus.inbox()
    spend(tester, "4")
    page.locator("#needs .amount").fill("lots")
    press(page, "#needs", "Add to budget")
    expect(page.locator("#toast")).to_contain_text("not an amount")
    page.locator("#needs .amount").fill("$7")
    assert press(page, "#needs", "Add to budget") == "Added $7.00."
    expect(page.locator("#spend")).to_contain_text("of $12.00")

    press(page, "#seats", "Pause all")
    eventually(lambda: team.state("builder") == "paused")
    with page.expect_navigation():
        page.click(f"#task-{request} .title")
    press(page, "#actions", "Cancel request")
    expect(page.locator("#title .badge")).to_have_text("cancelled")


def test_refreshing_keeps_a_draft_a_selection_the_place_and_a_click(team, page):
    first, _, builder = delegation(team)
    question = builder.bus.handoff("operator", "Which wheel?").id
    page.goto(Served(team).url)

    def ask_permission(command):
        """Adds an item above all else, and returns once the bus has it."""
        builder.bus.session.ask_permission("Bash", {"command": command})
        return page.locator(".call", has_text=command)

    draft = page.locator(f"#answer-{question}")
    draft.press_sequentially("The bl")
    expect(ask_permission("one")).to_be_attached()
    page.keyboard.type("ue one")
    expect(draft).to_have_value("The blue one")

    task = page.locator(f"#task-{first}")
    task.evaluate("""task => {
        document.activeElement.blur();
        task.scrollIntoView();
        const text = task.querySelector(".summary").firstChild;
        getSelection().setBaseAndExtent(text, 10, text, 16);
    }""")
    place = task.bounding_box()["y"]
    spend(builder, "0.5")
    expect(ask_permission("two")).to_be_attached()
    expect(task).to_contain_text("$0.50")
    assert page.evaluate("getSelection().toString()") == "secret"
    assert abs(task.bounding_box()["y"] - place) <= 1

    team.bus.reply(question, "Answered elsewhere")
    expect(page.locator(f"#need-question-{question}")).to_have_attribute("data-gone", "")
    expect(draft).to_have_value("The blue one")

    page.set_viewport_size({"width": 1200, "height": 1600})
    task.locator(".title").hover(position={"x": 9, "y": 9})
    page.mouse.down()
    ask_permission("three")
    with page.expect_response(lambda response: "command: three" in response.text()):
        refresh_now(page)
    page.mouse.up()
    expect(page).to_have_url(re.compile(f"/mail/{first}$"))


def test_a_search_keeps_its_results_while_the_count_in_the_title_goes_on(team, page):
    _, second, builder = delegation(team)
    page.goto(Served(team).url)
    page.click("nav a:text('Mail')")
    page.fill("#q", "WHEEL")
    page.keyboard.press("Enter")
    expect(page.locator("#mail .id")).to_have_text([f"#{second}"])
    builder.bus.handoff("operator", "Which wheel?")
    expect(page).to_have_title(re.compile(r"^\(1\) Mail"))
    expect(page.locator("#mail .id")).to_have_text([f"#{second}"])
    page.click("#search button")
    expect(page.locator("#mail .id")).to_have_count(2)


def test_a_click_meant_for_one_approval_does_not_grant_the_next(team, page):
    *_, builder = delegation(team)
    for command in ("ls", "rm"):
        builder.bus.session.ask_permission("Bash", {"command": command})
    aimed_at, other = team.bus.approvals.pending()
    page.goto(Served(team).url)
    page.evaluate(f"""new MutationObserver((_, observer) => {{
        observer.disconnect();
        document.querySelector("#need-approval-{other.id} button").click();
    }}).observe(document.querySelector("#needs ul"), {{ childList: true }})""")
    team.bus.approvals.deny(aimed_at.id)
    expect(page.locator("#toast")).to_contain_text("nothing was sent")
    assert team.bus.approvals.pending() == [other]


def test_every_page_fits_holds_no_markup_and_loads_nothing_from_outside(team, page):
    team.up(
        ["lead", LONG_NAME],
        supervisor={"canaries": ONLY_ACK},
        schedules={"nightly": {"cron": "0 0 29 2 *", "to": LONG_NAME, "body": "Update"}},
    )
    first = team.bus.handoff("lead", HOSTILE + "w" * 300, budget="900usd").id
    lead = team.booted("lead")
    lead.bus.inbox()
    child = lead.bus.handoff(LONG_NAME, "\n".join([HOSTILE] * 500)).id
    reviewer = team.booted(LONG_NAME)
    reviewer.bus.inbox()
    spend(reviewer, "61.5")
    team.cw("monitor", "--once")
    with Store.of(team.home).edit() as state:
        for key, url in (("a", ISSUE), ("b", "javascript:alert(3)")):
            problem = Problem(key, HOSTILE, HOSTILE, "cw doctor")
            state.incidents.append(Incident(key, problem, [Span(utc_now())], issue_url=url))
    unread = lead.bus.handoff("operator", "Looking is not reading").id
    served, fetched = Served(team), []
    page.on("request", lambda request: fetched.append(request.url))

    page.goto(served.url)
    expect(page.get_by_role("link", name="Open the issue")).to_have_attribute("href", ISSUE)
    expect(page.locator("#tasks")).to_contain_text("<script>alert(2)</script>{{7*7}}")
    expect(page.locator("#seats")).to_contain_text("100.0M tokens in, 456.8k out")
    expect(page.locator("#schedules")).to_contain_text("0 0 29 2 *")
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
    paths = ["/", "/tasks", "/mail", "/seats", "/spend", f"/sessions/{LONG_NAME}", "/health"]
    for path in [*paths, f"/mail/{unread}", f"/mail/{first}", f"/mail/{child}"]:
        assert page.goto(served.origin + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
        assert page.locator("main img, main script").count() == 0
    assert unread in [mail.id for mail in team.bus.inbox()]

    page.set_viewport_size({"width": 1280, "height": 720})
    expect(page.locator(f"#cause-{first} a")).to_be_in_viewport()
    expect(page.locator(".timeline")).to_be_in_viewport()
    expect(page.locator(".timeline b")).to_have_text(["sent", "acked", "booted", "read"])
    page.click("nav a:text('Health')")
    expect(page.locator("#canaries rect")).to_have_count(1)
    expect(page.locator("#latency circle")).to_have_count(2)
    assert all(url.startswith(served.origin) for url in fetched)


def test_it_says_at_the_top_why_it_cannot_show_the_bus(embedded_team, page):
    team = embedded_team
    team.up(["lead"], supervisor={"canaries": ONLY_ACK})
    team.cw("monitor", "--once")
    served = Served(team)
    page.goto(served.url)
    expect(page.locator("h1")).to_have_text("Working")

    link = team.json("dashboard", "--rotate")["url"]
    expect(page.locator("#sign-in")).to_contain_text("Your token is no longer valid")
    page.fill("#token", link)
    page.keyboard.press("Enter")
    expect(page.locator("#recent")).to_be_attached()

    owe_a_retro_rfc(team)
    expect(page.locator("main")).to_contain_text("0123456789ab")
    EmbeddedPostgres(team.home).stop()
    expect(page.locator("h1")).to_have_text("The database is down")
    assert page.reload().ok
    expect(page.locator("main")).to_contain_text("0123456789ab")
    assert served.get("/healthz").status_code == 503
    assert served.samples()["wakebus_database_up",] == 0
    assert ("wakebus_open_requests",) not in served.samples()

    team.cw("down")
    expect(page.locator("#verdict")).to_have_text("The bus is stopped To start it, run: cw up")
    served.output.child.terminate()
    expect(page.locator("#lost")).to_be_in_viewport()
