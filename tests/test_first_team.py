"""Follows docs/first-team.md as written, with the real engines on a scripted model."""

import re
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.engines import homes
from tests.engines.colleague import Colleague
from tests.engines.dialects import Call
from tests.engines.model import Model
from tests.engines.tools import shell, write_file
from tests.harness.programs import require_program
from tests.harness.repository import Repository
from tests.harness.team import BIN, PATIENCE, Team, eventually
from tests.manual.reading import ROOT, blocks, steps
from wakebus.base.amounts import spell_usd
from wakebus.home.paths import Home

PAGE = ROOT / "docs/first-team.md"
[CONFIG] = blocks(PAGE, "yaml")
QUESTION = "Should the footer show the commit too?"
SHOWN_ID = "22"
SLOW = 3 * PATIENCE  # several engines take turns before each of these events


class Phone(ThreadingHTTPServer):
    """Stands in for the ntfy service."""

    def __init__(self):
        pages = self.pages = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                pages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
                self.send_response(200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def wait_for(self, text):
        return eventually(lambda: [page for page in self.pages if text in page], SLOW)[0]


class Script:
    """What the model does in each seat. It knows only what the seat's mail and tools tell it."""

    def __init__(self, team):
        self.team = team
        self.seats = {name: Colleague() for name in ("lead", "backend", "frontend", "reviewer")}
        self.seats["lead"].work = self.lead
        self.seats["reviewer"].work = self.review
        for name in ("backend", "frontend"):
            self.seats[name].work = lambda mail, name=name: self.build(name, mail)
        self.latest, self.requests, self.branches = {}, {}, []
        self.both_at_work = threading.Barrier(2)

    def __call__(self, request):
        said = "\n".join(text for _, text in request.history)
        name = re.search(r"wakebus: (\S+) has mail", said)[1]
        self.latest[name] = said
        return self.seats[name](request)

    def agent(self, name):
        engine = yaml.safe_load(CONFIG)["seats"][name]["engine"]
        return SimpleNamespace(engine=engine, team=self.team)

    def reply(self, name, body):
        return Call("reply", {"id": self.requests[name], "body": body})

    def lead(self, mail):
        def ask(seat, body):
            return Call("handoff", {"to": seat, "body": body})

        if mail.kind == "request":
            self.requests["lead"] = mail.id
            return [ask("operator", QUESTION)]
        if mail.kind != "answer":
            return []
        if mail.sender == "operator":
            return [ask("backend", "Serve the version"), ask("frontend", "Show the version")]
        if mail.sender == "reviewer":
            return [self.reply("lead", f"Done. {mail.body}")]
        self.branches.append(mail.sender)
        named = sorted(set(re.findall(r"Commits on (\S+):", self.latest["lead"])))
        return [ask("reviewer", " ".join(named))] if len(self.branches) == 2 else []

    def build(self, name, mail):
        agent = self.agent(name)
        testing = shell(agent, "make test")
        finishing = [
            shell(agent, f"git add -A && git commit -m 'Add the version to the {name}'"),
            lambda: self.reply(name, "Built and tested."),
        ]
        if mail.kind == "approval":
            return [testing, *finishing]
        if mail.kind != "request":
            return []
        self.requests[name] = mail.id
        file = self.team.home.path / "worktrees" / name / f"{name}.txt"
        beginning = [write_file(agent, file), self.meet, testing]
        if agent.engine == "claude":  # It is told to end its turn, and wait for the approval.
            return beginning
        return [*beginning, *finishing]

    def meet(self):
        """Both builders have a file written and not committed at this moment."""
        self.both_at_work.wait(SLOW)

    def review(self, mail):
        if mail.kind != "request":
            return []
        self.requests["reviewer"] = mail.id
        agent = self.agent("reviewer")
        checks = [
            shell(agent, f"git switch --detach {it} && make test") for it in mail.body.split()
        ]

        def verdict():
            passed = re.findall(r"passed with \w+\.txt", self.latest["reviewer"])
            return self.reply("reviewer", f"Tests {' and '.join(passed)}")

        return [*checks, verdict]


@pytest.fixture
def team():
    """Not in /tmp, which sandboxes leave writable."""
    folder = Path(tempfile.mkdtemp(prefix="wb-", dir="/var/tmp")).resolve()
    with Team(folder, None) as made:
        made.home = Home(folder / "data/acme")
        yield made
        for transcript in made.home.path.glob("seats/*/transcripts/*"):
            print(transcript, transcript.read_text()[-2500:], sep="\n")  # shown if the test fails
    shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.timeout(600)
def test_a_night_with_the_first_team(team):
    require_program("make")
    script, commands = Script(team), iter(steps(PAGE))

    def type_next(start, number=SHOWN_ID):
        command = next(commands).text.replace(SHOWN_ID, number)
        assert command.startswith(start)
        child = team.start("sh", "-c", command, stderr=subprocess.STDOUT)
        said = child.communicate(timeout=SLOW)[0]
        assert child.returncode == 0, said
        return said

    with Model(script) as model, Phone() as phone:
        files = {"Makefile": "test:\n\t@echo passed with *.txt\n"}
        app = Repository(team.folder / "app", team.env, files=files)
        for engine in ("claude", "codex"):
            homes.require_engine(engine)
            team.env |= homes.environment(engine, team.folder / "user", app.folder, model.url)
        team.env["PATH"] = f"{BIN}:{team.env['PATH']}"
        team.env["NTFY_TOPIC"] = f"127.0.0.1:{phone.server_port}/acme"
        team.config.write_text(CONFIG)
        before = app.persons_side()

        type_next("cw up")
        assert "backend commits on wakebus/backend, from main" in type_next("cw doctor")
        type_next("cw alert")
        eventually(lambda: phone.pages)
        type_next("cw handoff")

        page = phone.wait_for(QUESTION)
        [shown] = blocks(PAGE, "text")
        number = re.search(r"cw reply (\d+)", page)[1]
        assert all(line in page for line in shown.replace(SHOWN_ID, number).splitlines()), page
        type_next("cw reply", number)
        assert "make test" in phone.wait_for("cw approve 1")
        assert "frontend" in type_next("cw approvals")
        type_next("cw approve")
        phone.wait_for("Done. Tests passed with backend.txt and passed with frontend.txt")
        eventually(lambda: team.state("lead") == "asleep")

        assert "passed with frontend.txt" in script.latest["frontend"]
        assert app.persons_side() == before
        [task] = team.json("report")["tasks"]
        assert (task["state"], task["usd"] > 0) == ("answered", True)
        report = type_next("cw report")
        assert f"Spent: {spell_usd(task['usd'])}" in report
        for name in ("backend", "frontend"):
            branch = f"wakebus/{name}"
            assert app.git("diff", "--name-only", "main", branch) == f"{name}.txt"
            assert app.message(branch).endswith(f"Seat: {name}\nWakebus-Task: {task['id']}")
            assert app.tip(branch)[:8] in report
            assert f"1 commit on {branch}" in report

        assert "+hello" in type_next("git -C ../app log")
        type_next("git -C ../app merge")
        assert sorted(it.name for it in app.folder.glob("*.txt")) == ["backend.txt", "frontend.txt"]
        assert team.json("status")["unfinished_work"] == []
        assert next(commands, None) is None
