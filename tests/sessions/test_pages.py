"""Pages, through the real listener and the real Apprise, to a receiver on loopback."""

import json
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.console.scenes import ONLY_ACK
from tests.harness.team import PATIENCE, eventually
from wakebus.client.approvals import Approval
from wakebus.config.notify import apprise_url, expand
from wakebus.config.settings import Seat
from wakebus.sessions.pages.wording import ALONE, Wording

SECRET = "s3cr3t-topic-name"
DASHBOARD = {"url": "https://studio.example.ts.net"}


class Receiver(HTTPServer):
    def __init__(self):
        self.pages, self.status = queue.Queue(), 200
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"

    def page(self):
        return self.pages.get(timeout=PATIENCE)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        page = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        self.send_response(status)
        self.end_headers()
        if status == 200:
            self.server.pages.put(page | {"path": self.path})

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def lead(team, receiver):
    """A session with a task in hand, on a bus whose URL gets its secret from a variable."""
    team.env["PAGES"] = SECRET
    seats = {
        "operator": {"human": True, "notify": f"json://{receiver.address}/${{PAGES}}"},
        "lead": team.puppet(env={"STRIPE_KEY": "lead-only-value"}),
        "tester": {"command": ["sh", "-c", "cw inbox >/dev/null; echo KeyError: 7; exit 3"]},
    }
    assert "Warning" not in team.up(seats, dashboard=DASHBOARD).stdout
    task = team.bus.handoff("lead", "Ship it").id
    session = team.booted("lead")
    session.bus.inbox()
    session.task = task
    return session


def logs_of(team):
    return "".join(path.read_text() for path in team.home.logs.rglob("*.log"))


def paging_is_over(team):
    busy = "SELECT FROM wakebus.session WHERE seat = 'operator' AND running"
    news = "SELECT FROM wakebus.seat WHERE name = 'operator' AND news"
    eventually(lambda: not team.sql(f"{busy} UNION ALL {news}"))


def test_a_question_comes_with_its_text_and_how_to_answer(team, receiver, lead):
    body = f"Is lead-only-value or {SECRET} right?\n" + "More. " * 1000
    asked = lead.bus.handoff("operator", body, kind="decision").id
    page = receiver.page()
    assert (page["title"], page["path"]) == ("[test] Question from lead", f"/{SECRET}")
    text, command, link = page["message"].splitlines()
    assert text.startswith("lead asks you: Is [hidden] or [hidden] right? More.")
    assert len(text) < 700
    assert command == f"Answer: cw reply {asked} TEXT"
    assert link == f"{DASHBOARD['url']}/mail/{asked}"

    assert SECRET not in json.dumps(lead.env) + logs_of(team)
    assert "Ship it" not in lead.wake
    assert asked in [mail.id for mail in team.bus.inbox()]


def test_a_burst_is_one_page_and_later_pages_do_not_repeat_it(team, receiver, lead):
    with lead.bus.transaction():
        for number in range(20):
            lead.bus.handoff("operator", f"Question {number}?")
    eventually(lambda: team.wakes("operator"))
    for number in range(20, 30):
        lead.bus.handoff("operator", f"Question {number}?")
    page = receiver.page()
    assert page["title"] == "[test] 30 messages"
    assert "Question 0?" in page["message"]
    assert "And 25 more" in page["message"]
    paging_is_over(team)

    lead.bus.reply(lead.task, "Shipped as 1.2")
    page = receiver.page()
    assert page["message"].startswith(f"lead answered request {lead.task}: Shipped as 1.2\n")
    assert "Question" not in page["message"]


def test_a_failure_comes_with_its_cause_and_an_approval_with_its_call(team, receiver, lead):
    failed = team.bus.handoff("tester", "Run the tests").id
    page = receiver.page()
    assert page["title"] == f"[test] Request {failed} failed"
    assert page["message"].splitlines()[0].endswith("tester exited with status 3.")
    assert page["message"].endswith("| KeyError: 7")

    lead.bus.session.ask_permission("Bash", {"command": "make test"})
    assert receiver.page()["message"].splitlines()[:2] == [
        f"lead asks to use Bash, for request {lead.task}, with command: make test",
        "Run `cw approve 1` or `cw deny 1 REASON`",
    ]


@pytest.mark.parametrize(
    ("command", "shown", "is_whole"),
    [
        ("make test", "make test", True),
        ("echo token=$(./steal)", "token=[hidden]", False),
        ("true " * 200 + "; ./steal", "true true", False),
    ],
    ids=["plain", "secret", "long"],
)
def test_a_call_is_offered_for_approval_only_if_it_is_whole(command, shown, is_whole):
    approval = Approval(1, "lead", "Bash", {"command": command}, "pending", [7], *[None] * 5)
    entry = Wording("operator", None, {}, ALONE).of_approval(approval)
    assert shown in entry.text
    assert ("cw approve 1" in entry.commands) == is_whole
    assert ("cw approvals" in entry.commands) != is_whole


def test_a_page_that_is_refused_is_sent_again_and_the_url_stays_secret(team, receiver, lead):
    receiver.status = 500
    lead.bus.handoff("operator", "Still there?")
    eventually(lambda: "did not send the page" in logs_of(team))
    refused = team.cw("alert", status=4).stdout
    assert "500" in refused
    assert SECRET not in refused + logs_of(team)
    receiver.status = 200
    assert "Still there?" in receiver.page()["message"]


def test_the_supervisor_pages_once_for_all_that_it_finds(team, receiver):
    team.env["CW_PAGES"] = f"json://{receiver.address}/{SECRET}"
    supervisor = {
        "canaries": {name: {"enabled": False} for name in ONLY_ACK},
        "beacons": {name: {"every": "1ms", "grace": "1ms"} for name in ("backup", "deploy")},
    }
    seats = {"operator": {"human": True, "notify": "$CW_PAGES"}}
    team.up(seats, supervisor=supervisor, dashboard=DASHBOARD)
    del team.env["CW_PAGES"]  # The bus's environment counts, and not this shell's.
    eventually(lambda: team.cw("monitor", "--once", "--all", status=None).returncode == 1)
    page = receiver.page()
    assert page["title"] == "[test] The beacon backup never came"
    assert "cw beacon send deploy" in page["message"]
    assert page["message"].endswith(f"{DASHBOARD['url']}/")
    assert receiver.pages.empty()


def test_neither_the_listener_nor_the_supervisor_loads_apprise():
    code = (
        "import sys, wakebus.listener.loop, wakebus.supervisor.process, wakebus.host.lifecycle;"
        "sys.exit('apprise' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


def test_a_command_gets_the_wake_text_and_then_the_page(team):
    script = team.project / "page-me.sh"
    script.write_text("#!/bin/sh\ncat > draft && mv draft page\n")
    script.chmod(0o755)
    team.up({"ceo": {"human": True, "notify": "./page-me.sh"}})
    asked = team.bus.handoff("ceo", "Ship it?", kind="decision").id
    eventually((team.project / "page").exists)
    wake, *page = (team.project / "page").read_text().splitlines()
    assert wake.startswith(f"wakebus: ceo has mail: decision {asked} from operator.")
    assert page == ["operator asks ceo: Ship it?", f"Answer: cw --as ceo reply {asked} TEXT"]


@pytest.mark.parametrize(
    ("url", "complaint"),
    [(f"nosuch://{SECRET}", "does not understand"), ("ntfy://$UNSET", "UNSET is not set")],
)
def test_cw_up_warns_of_a_url_that_cannot_work(team, url, complaint):
    done = team.up({"operator": {"human": True, "notify": url}})
    assert complaint in done.stdout
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("words", "url"),
    [
        (["ntfy://alerts"], "ntfy://alerts"),
        (["$URL"], "slack://a/b"),
        (["tgram://${BOT}/1"], "tgram://12:ab/1"),
        (["ntfy://alerts", "$URL"], "ntfy://alerts slack://a/b"),
        (["$HOME/page-me.sh"], None),
        (["./page-me.sh"], None),
        (["notify-send"], None),
        (["curl", "https://example.com"], None),
    ],
)
def test_a_url_is_told_from_a_command(words, url):
    found = apprise_url(Seat(human=True, notify=tuple(words)))
    assert (found and expand(found, {"URL": "slack://a/b\n", "BOT": "12:ab"})) == url
