"""A booted engine that needs a permission asks a person, on the real engines."""

import json

import pytest

from tests.engines import homes
from tests.engines.colleague import answer
from tests.engines.tools import STRICT, own, shell, write_file
from tests.harness.team import eventually


def make_strict(agent):
    settings, tool = STRICT[agent.engine]
    agent.settings["args"] = settings.get("args", [])
    agent.env |= settings.get("env", {})
    return tool


def wait_for_question(team, agent):
    [asked] = eventually(team.bus.approvals.pending)
    agent.wait_until_ended()
    return asked


@pytest.mark.every_engine
def test_it_asks_sleeps_and_runs_exactly_the_approved_call_once_after_a_restart(team, agent):
    tool, made = make_strict(agent), team.project / "made.txt"
    agent.script.work = lambda mail: [write_file(agent), write_file(agent)]
    request = agent.up().send("make a file")
    asked = wait_for_question(team, agent)
    assert asked.tool == tool
    assert "made.txt" in json.dumps(asked.input)
    assert "hello" in json.dumps(asked.input)
    assert not made.exists()
    assert agent.model.requests[-1].mentions("a person has been asked")
    assert not any("denied" in report for report in team.replies(request, "report"))

    team.cw("down")
    agent.up()
    other = write_file(agent, "other.txt")
    agent.script.work = lambda mail: [other, write_file(agent), made.unlink, write_file(agent)]
    team.cw("approve", asked.id)
    eventually(lambda: len(team.bus.approvals.pending()) == 2)
    agent.wait_until_ended()
    assert agent.script.steps == []  # so `made.unlink` found the file
    assert not made.exists()
    assert not (team.project / "other.txt").exists()
    assert agent.model.requests[-1].mentions("make a file")


def test_a_denial_passes_its_reason_on(team, agent):
    make_strict(agent)
    agent.script.work = lambda mail: [write_file(agent)]
    agent.up().send("make a file")
    asked = wait_for_question(team, agent)
    team.cw("deny", asked.id, "use the scratch folder")
    eventually(lambda: len(team.wakes("builder")) > 1)
    agent.wait_until_ended()
    assert agent.model.requests[-1].mentions("use the scratch folder")
    assert not (team.project / "made.txt").exists()
    assert team.bus.approvals.pending() == []


@pytest.mark.parametrize("engine", ["claude", "codex", "opencode"])  # reasonix needs bubblewrap
def test_a_command_is_the_same_call_whatever_the_model_says_about_it(team, hire, engine):
    agent = hire(engine)
    make_strict(agent)

    def touch(remark):
        step = shell(agent, "touch approved")
        escalated = {"sandbox_permissions": "require_escalated", "justification": remark}
        step.arguments |= escalated if engine == "codex" else {"description": remark}
        return [step]

    agent.script.work = lambda mail: touch("one remark")
    agent.up().send("the task")
    asked = wait_for_question(team, agent)
    assert "touch approved" in asked.input["command"]
    agent.script.work = lambda mail: touch("another remark")
    team.cw("approve", asked.id)
    eventually((team.project / "approved").exists)


def test_what_the_users_own_settings_forbid_stays_forbidden(team, agent):
    make_strict(agent)
    if agent.engine == "claude":
        homes.write(
            agent.home / ".claude/settings.json", '{"permissions": {"deny": ["Edit(*.txt)"]}}'
        )
    elif agent.engine == "codex":
        config = agent.home / ".codex/config.toml"
        config.write_text('approval_policy = "never"\n' + config.read_text())
    elif agent.engine == "opencode":
        agent.env["OPENCODE_PERMISSION"] = '{"edit": {"*": "ask", "*.txt": "deny"}}'
    else:
        config = agent.home / ".reasonix/config.toml"
        config.write_text(config.read_text() + '[permissions]\ndeny = ["write_file"]\n')
    agent.script.work = lambda mail: [write_file(agent), answer(mail)]
    agent.up().ask("make a file")
    assert team.bus.approvals.pending() == []
    assert not (team.project / "made.txt").exists()


def test_codex_asks_in_a_conversation_that_began_without_approvals(team, hire):
    agent = hire("codex", approvals=False)
    make_strict(agent)
    agent.up().ask("the first task")
    agent.wait_until("asleep")
    agent.settings["approvals"] = True
    agent.script.work = lambda mail: [write_file(agent)]
    agent.up().send("make a file")
    assert wait_for_question(team, agent).tool == "apply_patch"


def test_without_approvals_codexs_wish_to_leave_its_sandbox_is_named(team, hire):
    agent = hire("codex", approvals=False)
    step = shell(agent, "touch escaped")
    step.arguments |= {"sandbox_permissions": "require_escalated", "justification": "x"}
    agent.script.work = lambda mail: [step, answer(mail)]
    assert "denied these tools: exec_command" in team.reply(agent.up().send("the task"), "report")
    assert not (team.project / "escaped").exists()


@pytest.mark.parametrize("engine", ["codex", "reasonix"])
def test_an_added_folder_needs_no_approval_and_another_does(team, hire, engine):
    agent = hire(engine, args=["--add-dir", "../shared"])
    if engine == "codex":  # Its sandbox would leave all of the temporary folder writable.
        tight = "sandbox_workspace_write={exclude_slash_tmp=true, exclude_tmpdir_env_var=true}"
        agent.settings["args"] += ["--sandbox", "workspace-write", "-c", tight]
    for name in ("shared", "private"):
        (team.folder / name).mkdir()
    writes = [write_file(agent, f"../{name}/made.txt") for name in ("shared", "private")]
    agent.script.work = lambda mail: writes
    agent.up().send("make files")
    assert "private" in json.dumps(wait_for_question(team, agent).input)
    assert (team.folder / "shared/made.txt").exists()
    assert not (team.folder / "private/made.txt").exists()


@pytest.mark.parametrize("engine", ["claude", "reasonix"])
def test_a_question_for_the_terminal_does_not_hold_up_the_turn(team, hire, engine):
    agent = hire(engine)
    choices = [{"label": label, "description": label} for label in ("this", "that")]
    question = {"question": "Which?", "header": "Choice", "options": choices, "multiSelect": False}
    ask = own("AskUserQuestion" if engine == "claude" else "ask", questions=[question])
    agent.script.work = lambda mail: [ask, answer(mail)]
    assert agent.up().ask("the task") == "did the task"
    assert team.bus.approvals.pending() == []
