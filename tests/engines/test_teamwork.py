"""Several engines on one bus."""

import json

import psutil

from tests.engines.colleague import Hold, answer
from tests.engines.dialects import Call
from tests.harness.team import eventually


def up(team, *agents):
    team.up({agent.name: agent.settings for agent in agents})


def test_a_claude_lead_asks_a_codex_worker_stops_and_is_woken_by_the_answer(team, hire):
    lead, worker, hold = hire("claude", "lead"), hire("codex", "worker"), Hold()

    def delegate(mail):
        if mail.kind == "request":
            return [Call("handoff", {"to": "worker", "body": "the hard part"})]
        if mail.kind == "answer":
            return [Call("reply", {"id": request, "body": f"{mail.sender} {mail.body}"})]
        return []

    lead.script.work = delegate
    worker.script.work = lambda mail: [hold, answer(mail)]
    up(team, lead, worker)
    request = lead.send("the project")
    hold.wait()
    lead.wait_until("waiting")
    hold.release()
    assert team.reply(request, "answer") == "worker did the hard part"
    assert team.wakes("lead") == ["boot", "boot"]
    assert lead.model.requests[-1].mentions("the project")


def test_a_hung_engine_delays_no_other_seat(team, hire):
    hung, other, hold = hire("claude", "hung"), hire("claude", "other"), Hold()
    hung.script.work = lambda mail: [hold]
    up(team, hung, other)
    stuck = hung.send("never done")
    hold.wait()
    runner = psutil.Process(hung.session("pid"))
    for process in (runner, *runner.children(recursive=True)):
        process.suspend()
    hung.send("more for the hung one")
    assert other.ask("the task") == "did the task"
    assert team.bus.show(stuck)[0].state == "open"


def test_two_seats_in_one_folder_stay_themselves_and_the_folders_own_servers_stay(team, hire):
    settings = team.project / ".mcp.json"
    own = {"docs": {"command": "true"}}
    settings.write_text(json.dumps({"mcpServers": own, "note": "mine"}))
    agents = [hire("reasonix", "ann"), hire("reasonix", "bob"), hire("claude", "cy")]
    holds = [Hold() for _ in agents]
    for agent, hold in zip(agents, holds, strict=True):
        agent.script.work = lambda mail, hold=hold: [hold, answer(mail)]
    up(team, *agents)
    requests = [agent.send(f"the task of {agent.name}") for agent in agents]
    for hold in holds:
        hold.wait()
    for agent, hold, request in zip(agents, holds, requests, strict=True):
        hold.release()
        answered = team.bus.wait(request, timeout=45)
        assert (answered.sender, answered.body) == (agent.name, f"did the task of {agent.name}")
    assert json.loads(settings.read_text()) == {
        "mcpServers": own | {"wakebus": {"command": "cw", "args": ["mcp"]}},
        "note": "mine",
    }


def test_a_broken_file_of_servers_is_reported_and_left_alone(team, hire):
    settings = team.project / ".mcp.json"
    settings.write_text("{half")
    agent = hire("reasonix").up()
    agent.send("the task")
    assert ".mcp.json is not a JSON file" in eventually(lambda: agent.session("failure"))
    assert settings.read_text() == "{half"


def test_wiring_is_per_launch_and_puts_no_secret_in_arguments(team, hire):
    agents = [hire(engine, engine) for engine in ("claude", "codex", "opencode")]
    files = [".claude/settings.json", ".codex/config.toml"]
    settings = [agent.home / name for agent, name in zip(agents, files, strict=False)]
    before = [path.read_text() for path in settings]
    up(team, *agents)
    for agent in agents:
        hold = Hold()
        agent.script.work = lambda mail, hold=hold: [hold, answer(mail)]
        request = agent.send("the task")
        hold.wait()
        runner = psutil.Process(agent.session("pid"))
        [engine] = [child for child in runner.children() if child.name() != "sh"]
        secrets = [engine.environ()[name] for name in ("CW_TOKEN", "CW_DATABASE_URL")]
        arguments = " ".join(" ".join(child.cmdline()) for child in runner.children())
        assert agent.engine in arguments
        assert not any(word in arguments for word in [*secrets, "dangerously", "bypass", "--auto"])
        hold.release()
        team.reply(request, "answer")
    assert [path.read_text() for path in settings] == before
    assert [path.name for path in team.project.iterdir()] == ["wakebus.yaml"]
