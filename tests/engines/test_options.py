"""Options of `codex exec`, `opencode run` and `reasonix run` hold, though a server is booted."""

import pytest

from tests.engines import homes
from tests.engines.colleague import answer
from tests.engines.tools import write_file


@pytest.mark.parametrize(
    ("engine", "args"),
    [
        ("codex", ["-m", "other", "--skip-git-repo-check"]),
        ("codex", ["-c", 'model="other"']),
        ("codex", ["--profile", "mine"]),
        ("opencode", ["--model", "mock/other"]),
    ],
)
def test_the_model_can_be_chosen_also_for_a_resumed_conversation(hire, engine, args):
    agent = hire(engine).up()
    homes.write(agent.home / ".codex/mine.config.toml", 'model = "other"')
    agent.ask("the first task")
    agent.wait_until("asleep")
    agent.settings["args"] = args
    agent.up().ask("the second task")
    assert agent.model.requests[-1].body["model"] == "other"
    assert agent.model.requests[-1].mentions("the first task")


@pytest.mark.parametrize(
    ("engine", "args"),
    [
        ("opencode", ["--auto"]),
        ("reasonix", ["--permission-mode", "read-only", "--allowed-tools", "write_file"]),
    ],
)
def test_a_tool_can_be_allowed_in_advance(team, hire, engine, args):
    agent = hire(engine, args=args)
    agent.env["OPENCODE_PERMISSION"] = '{"*": "ask"}'
    agent.script.work = lambda mail: [write_file(agent), answer(mail)]
    agent.up().ask("make a file")
    assert (team.project / "made.txt").exists()


@pytest.mark.parametrize("engine", ["codex", "reasonix"])
def test_an_unknown_option_reaches_the_sender(team, hire, engine):
    agent = hire(engine, args=["--no-such-option"]).up()
    agent.send("the task")
    agent.wait_until_ended()
    assert "no-such-option" in agent.session("failure")
