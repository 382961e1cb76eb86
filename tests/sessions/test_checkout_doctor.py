"""`cw doctor` finds a seat that could not commit or run a command."""

import shutil
import sys

import pytest

from tests.harness.repository import Repository
from tests.harness.team import BIN


def findings(team, area):
    return [it for it in team.json("doctor", status=None) if it["area"] == area]


def test_each_reason_not_to_commit_comes_with_its_fix(team):
    app = Repository(team.project, team.env)
    sharing = {"engine": "codex", "args": ["--sandbox", "workspace-write"]}
    team.write({"builder": team.puppet(worktree=True), "sharer": sharing})

    def about_builder():
        builder, sharer = findings(team, "commits")
        assert (sharer["level"], "worktree: true" in sharer["fix"]) == ("warning", True)
        return builder

    def follow(fault, words):
        assert (fault["level"], words in fault["message"]) == ("error", True)
        assert team.start("sh", "-c", fault["fix"]).wait() == 0

    app.git("config", "user.useConfigOnly", "true")
    app.git("config", "--unset", "user.email")
    app.git("worktree", "add", "-b", "wakebus/builder", team.folder / "my copy")
    follow(about_builder(), "no name and address")
    follow(about_builder(), "wakebus/builder is checked out in")
    assert about_builder()["message"] == "builder commits on wakebus/builder, from main"

    app.git("config", "commit.gpgSign", "true")
    assert "must be signed" in about_builder()["message"]
    unsigned = {"GIT_CONFIG_PARAMETERS": "'commit.gpgSign=false'"}
    team.write({"builder": team.puppet(worktree=True, env=unsigned), "sharer": sharing})
    assert about_builder()["level"] == "ok"


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_reasonix_needs_a_bubblewrap_that_works(team):
    seats = {}
    for name, program in {"missing": None, "broken": "false", "working": "true"}.items():
        (folder := team.folder / name).mkdir()
        if program:
            (folder / "bwrap").write_text(f"#!/bin/sh\nexec {shutil.which(program)}\n")
            (folder / "bwrap").chmod(0o755)
        seats[name] = {"engine": "reasonix", "env": {"PATH": f"{folder}:{BIN}"}}
    team.write(seats)
    broken, missing = findings(team, "sandboxes")
    assert broken["message"].startswith("broken: reasonix runs no command")
    assert missing["message"].startswith("missing: reasonix runs no command without bubblewrap")
    assert broken["level"] == missing["level"] == "error"
