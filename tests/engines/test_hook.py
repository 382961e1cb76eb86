"""`cw hook stop`."""

import json

import pytest

from tests.engines import homes


@pytest.fixture
def bob(team):
    team.up({"bob": team.puppet(nudge=["true"]), "ann": team.puppet()})
    team.bus.handoff("bob", "first")
    session = team.booted("bob")
    session.bus.inbox()
    return session


@pytest.fixture
def ann(team, bob):
    """A session that cannot be nudged."""
    team.bus.handoff("ann", "first")
    session = team.booted("ann")
    session.bus.inbox()
    return session


def stop(team, env):
    return team.cw("hook", "stop", env=env, input='{"stop_hook_active": true}').stdout


def test_unread_mail_forces_one_turn_and_stays_unread(team, ann):
    assert stop(team, ann.env) == ""
    sent = team.bus.handoff("ann", "a secret task")
    forced = json.loads(stop(team, ann.env))
    assert forced["decision"] == "block"
    assert f"request {sent.id} from operator" in forced["reason"]
    assert "secret" not in forced["reason"]
    assert stop(team, ann.env) == ""
    assert "read" not in team.events(sent.id)


def test_mail_that_wakes_nobody_forces_no_turn(team, ann):
    team.bus.announce("lunch")
    assert stop(team, ann.env) == ""


def test_mail_that_a_nudge_covers_forces_no_turn(team, bob):
    team.bus.handoff("bob", "second")
    team.settle()
    assert stop(team, bob.env) == ""
    assert team.wakes("bob") == ["boot", "nudge"]


def test_it_lets_the_agent_stop_whatever_is_wrong(team, ann):
    team.bus.handoff("ann", "second")
    team.bus.handoff("operator", "not for an agent")
    assert stop(team, {}) == ""
    assert stop(team, {"CW_CONFIG": "/no/such/file"}) == ""
    assert stop(team, ann.env | {"CW_TOKEN": "cws_1_wrong"}) == ""
    assert stop(team, ann.env | {"CW_DATABASE_URL": "postgresql://127.0.0.1:9/down"}) == ""
    assert "block" in stop(team, ann.env)


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_in_a_command_seat_a_real_engine_obeys_it(team, hire, engine):
    agent = hire(engine)
    hooks = json.dumps(
        {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "cw hook stop"}]}]}}
    )
    if engine == "claude":
        servers = json.dumps(
            {"mcpServers": {"wakebus": {"command": "cw", "args": ["mcp"], "alwaysLoad": True}}}
        )
        command = ["claude", "-p", "--settings", hooks, "--mcp-config", servers]
        command += ["--allowedTools", "mcp__wakebus"]
        agent.env["MCP_CONNECT_TIMEOUT_MS"] = "60000"
    else:
        homes.write(agent.home / ".codex/hooks.json", hooks)
        server = (
            'mcp_servers.wakebus={command="cw", args=["mcp"], required=true, '
            'env_vars=["CW_TOKEN", "CW_DATABASE_URL"], default_tools_approval_mode="approve"}'
        )
        command = ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
        command += ["-c", server]
    agent.settings = {"command": command, "env": agent.env}
    assert agent.up().ask_in_mid_turn("the late task") == "did the late task"
    assert team.wakes("builder") == ["boot", "turn"]
