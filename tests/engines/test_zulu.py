"""zulu: the real program as far as it runs without a licence, and a stand-in for its turns."""

import json
import sys
from pathlib import Path

from tests.engines import homes
from tests.harness.team import BIN, eventually


def test_the_real_one_takes_our_options_and_its_missing_licence_is_a_notice(team, hire):
    agent = hire("zulu").up()
    team.sql("UPDATE wakebus.seat SET conversation = 'earlier'")
    request = agent.send("the task")
    assert "AUTH_REQUIRED" in team.reply(request, "report")
    assert team.bus.show(request)[0].state == "open"


def test_the_real_one_connects_to_the_bus_as_its_seat(team, hire):
    agent = hire("zulu").up()
    agent.send("the task")
    eventually(lambda: agent.session("failure"))
    team.cw("stop", "builder")
    team.cw("cancel", 1)
    team.cw("resume", "builder")
    listed = team.cw("connect", "builder", "--", "zulu", "list", "--mcp").stdout
    [server] = json.loads(listed)["data"]["servers"]
    assert server["status"] == "connected"
    assert "inbox" in [tool["name"] for tool in server["tools"]]
    assert "Your seat is builder" in server["serverInfo"]["instructions"]


def test_connect_says_that_it_has_no_interactive_mode(hire):
    agent = hire("zulu").up()
    agent.open_terminal("sh", "-c", f"{BIN}/cw connect builder; cat")
    agent.wait_for_text("zulu has no interactive mode")
    agent.wait_until("asleep")


def test_the_stand_in_answers_resumes_and_outlasts_a_failed_turn(team):
    program = team.folder / "bin/zulu"
    script = Path(__file__).with_name("licensed_zulu.py")
    homes.write(program, f'#!/bin/sh\nexec "{sys.executable}" -P "{script}" "$@"\n')
    program.chmod(0o700)
    team.up({"builder": {"engine": "zulu", "env": {"PATH": str(program.parent)}}})
    first = team.bus.ask("builder", "one", timeout=45).body
    eventually(lambda: team.state("builder") == "asleep")

    used_up = team.project / "quota-used-up"
    used_up.touch()
    request = team.bus.handoff("builder", "two").id
    assert "The quota is used up." in team.reply(request, "report")
    used_up.unlink()
    team.cw("resume", "builder")
    assert team.reply(request, "answer") == first.replace("one", "two")
