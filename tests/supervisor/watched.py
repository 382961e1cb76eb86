"""A real bus under a real supervisor, which alerts a fake GitHub and a notify command."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

from wakebus.home.location import applied_copy
from wakebus.supervisor.overview import overview

from .fake_github import REPO

PROJECT = Path(__file__).parents[2]
CANARIES = ("ack", "boot", "claim", "reminder", "reclaim")
NOTIFY = ["sh", "-c", "cat >> pages; echo ---- >> pages"]
ANSWER_EVERYTHING = """
from wakebus import Bus
with Bus.connect() as bus:
    for mail in bus.inbox():
        if mail.kind == "request":
            bus.reply(mail.id, "done")
"""
ECHO = {"command": ["python", "-c", ANSWER_EVERYTHING]}


def copy_code(folder):
    shutil.copytree(PROJECT / "wakebus", folder / "wakebus")
    for part in ("listener", "supervisor"):
        shutil.copytree(PROJECT / part, folder / "wakebus" / part)
    return folder


class Watched:
    def __init__(self, team, github, code, host="alpha"):
        self.team, self.github = team, github
        self.seats = {"operator": {"human": True, "notify": NOTIFY}}
        self.settings = {"host": host}
        self.supervisor = {"github": {"repo": REPO}}
        team.env |= github.environ() | {"PYTHONPATH": str(code)}
        # Long enough for a loaded machine. A test that expects a miss shortens them.
        self.canaries = {name: {"grace": "40s"} for name in CANARIES}

    def only(self, *names):
        for name in CANARIES:
            self.canaries[name]["enabled"] = name in names
        return self

    def write(self, **graces):
        shortened = {name: self.canaries[name] | {"grace": it} for name, it in graces.items()}
        supervisor = self.supervisor | {"canaries": self.canaries | shortened}
        self.team.write(self.seats, supervisor=supervisor, **self.settings)

    def apply(self, **graces):
        """Changes the supervisor's settings without `cw up`, which would repair some faults."""
        self.write(**graces)
        with mock.patch.dict(os.environ, CW_HOME=self.team.env["CW_HOME"]):
            copy = applied_copy(self.team.config)
        if copy.exists():
            shutil.copyfile(self.team.config, copy)

    def up(self, **options):
        self.write()
        self.team.up(**options)
        return self

    def cycle(self, status, *, env=None, **graces):
        """Runs every check, and returns the titles of the open incidents."""
        self.apply(**graces)
        done = self.team.cw("monitor", "--once", "--all", "--json", status=status, env=env)
        self.last = json.loads(done.stdout)
        self.stderr = done.stderr
        return [incident["title"] for incident in self.last["incidents"]]

    def statuses(self):
        return {check["name"]: check["status"] for check in self.last["checks"]}

    def view(self):
        return overview(self.team.home)

    def issues(self):
        return [(issue.title, issue.state) for issue in self.github.of_kind("incident")]

    def pages(self):
        path = self.team.project / "pages"
        return path.read_text().split("----\n")[:-1] if path.exists() else []

    def alerts(self):
        query = "SELECT body FROM wakebus.agent_org_handoff WHERE kind = 'alert' ORDER BY id"
        return [body for (body,) in self.team.sql(query)]

    def sabotage(self, table, event, when, body="RAISE 'injected'"):
        """`cw db migrate` removes this trigger."""
        self.team.sql(
            f"CREATE FUNCTION wakebus.sabotage() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN {body}; RETURN NULL; END $$;"
            f"CREATE TRIGGER sabotage {event} ON wakebus.{table} FOR EACH ROW WHEN ({when}) "
            "EXECUTE FUNCTION wakebus.sabotage()"
        )
