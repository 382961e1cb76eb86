"""A booted claude gets the bus's tools over its own streams."""

import json

import psutil
import pytest

from tests.engines.colleague import answer
from tests.engines.dialects import Call
from tests.engines.tools import is_subagents, spawn_subagent
from tests.harness.team import eventually
from wakebus.host.daemons import find_daemon

OTHER_SERVERS = json.dumps({"mcpServers": {"mine": {"command": "false"}}})


@pytest.mark.parametrize(
    "args", [[], ["--bare"], ["--strict-mcp-config", f"--mcp-config={OTHER_SERVERS}"]]
)
def test_its_first_request_has_the_tools_and_the_role(team, hire, args):
    agent = hire("claude", role="Builds things.", args=args)
    # As a reasonix seat leaves it in a shared folder.
    entry = {"mcpServers": {"wakebus": {"command": "false"}}}
    (team.project / ".mcp.json").write_text(json.dumps(entry))
    assert agent.up().ask("this") == "did this"
    first = agent.model.requests[0].body
    assert "mcp__wakebus__inbox" in {tool["name"] for tool in first["tools"]}
    if "--bare" not in args:  # which shows no MCP server's instructions
        assert "Your seat is builder. Your role: Builds things." in json.dumps(first)


def test_a_subagent_can_use_them_with_more_than_a_pipe_holds(team, hire):
    agent, long_body = hire("claude"), "é" * 200_000
    steps = [Call("handoff", {"to": "operator", "body": long_body, "kind": "report"})]

    def script(request):
        if not is_subagents(request):
            return agent.script(request)
        return steps.pop() if steps else "My part is done."

    agent.model.script = script
    agent.script.work = lambda mail: [spawn_subagent(agent), answer(mail)]
    agent.up().ask("this")
    assert long_body in [mail.body for mail in team.bus.inbox()]


def test_a_runner_that_was_not_forked_is_waited_for(team, hire):
    def note_runner():
        runners.append(psutil.Process(eventually(lambda: agent.session("pid"))).cmdline()[3])

    agent, runners = hire("claude").up(), []
    warm = find_daemon(team.home, "warm")
    for process in psutil.Process(warm.pid).children():  # the spares
        process.kill()
    agent.script.work = lambda mail: [note_runner, answer(mail)]
    assert agent.ask("this") == "did this"
    assert runners == ["wakebus.engines"]
    assert "mcp__wakebus__inbox" in json.dumps(agent.model.requests[0].body["tools"])
