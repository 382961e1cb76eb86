"""`cw connect`: the real engines in a real terminal."""

import re

import psutil
import pytest
import requests

from tests.engines import homes
from tests.engines.colleague import Hold, answer
from tests.engines.dialects import INPUT_TOKENS, Call
from tests.engines.model import Error
from tests.harness.team import eventually
from wakebus.base.processes import Process
from wakebus.engines import load

READY = {"claude": " mode on", "codex": "mock-model", "opencode": "ctrl+p commands"}
ASKS_FIRST = {
    "claude": ("Bash", {"command": "touch approved"}, "Do you want to proceed?"),
    "codex": (
        "exec_command",
        {"cmd": "touch approved", "sandbox_permissions": "require_escalated", "justification": "x"},
        "Would you like to run",
    ),
    "opencode": ("bash", {"command": "touch approved", "description": "x"}, "Permission required"),
}


def wait_until_nudged(team, mail):
    eventually(lambda: "nudged" in team.events(mail))
    team.settle()


def ports_of(agent):
    family = psutil.Process(agent.session("pid")).children(recursive=True)
    sockets = [found for process in family for found in process.net_connections()]
    return {found.laddr for found in sockets if found.status == psutil.CONN_LISTEN}


def test_mail_wakes_it_when_idle_in_the_seats_conversation(team, agent):
    agent.settings |= {"args": load(agent.engine).editing.get("args", [])}
    agent.up().ask("the booted task")
    agent.wait_until("asleep")
    agent.connect()
    assert agent.ask("the later task") == "did the later task"
    agent.wait_until("idle")
    assert agent.model.requests[-1].mentions("the booted task")
    assert team.wakes("builder") == ["boot", "nudge"]
    eventually(lambda: agent.session("input_tokens") == 3 * INPUT_TOKENS)

    agent.script.error = Error("credit is used up")
    assert "credit is used up" in team.reply(agent.send("the last task"), "report")


def test_twenty_messages_during_a_long_turn_give_one_wake(team, agent):
    hold = Hold()
    agent.script.work = lambda mail: [hold, answer(mail)]
    agent.up()
    team.sql("UPDATE wakebus.seat SET conversation = %s", "0199aaaa-0000-7000-8000-000000000000")
    agent.connect()
    agent.send("the long task")
    hold.wait()
    agent.script.work = lambda mail: [answer(mail)]
    late = [agent.send(f"task {number}") for number in range(20)]
    wait_until_nudged(team, late[0])
    hold.release()
    assert [team.reply(mail, "answer") for mail in late] == [f"did task {n}" for n in range(20)]
    agent.wait_until("idle")
    team.settle()
    assert team.wakes("builder") == ["nudge", "nudge"]
    assert agent.script.wakes == 2


@pytest.mark.parametrize("engine", ASKS_FIRST)
def test_a_draft_and_a_permission_dialog_are_left_as_they_were(team, hire, engine):
    agent = hire(engine, args=["--permission-mode", "manual"] if engine == "claude" else [])
    agent.env["OPENCODE_PERMISSION"] = '{"bash": "ask"}'
    agent.up().connect()
    agent.wait_for_text(READY[engine])
    agent.type("half a thought")
    assert agent.ask("the first task") == "did the first task"
    agent.wait_for_text("That is all.")
    assert "half a thought" in agent.screen()
    assert not agent.model.requests[-1].mentions("half a thought")

    tool, arguments, dialog = ASKS_FIRST[engine]
    agent.script.steps = [Call(tool, arguments, on_bus=False)]
    agent.press("Enter")
    agent.wait_for_text(dialog)
    assert agent.model.requests[-1].mentions("half a thought")
    asked = len(agent.model.requests)
    waiting = agent.send("the second task")
    wait_until_nudged(team, waiting)
    assert dialog in agent.screen()
    assert len(agent.model.requests) == asked

    agent.press("Escape")
    assert team.reply(waiting, "answer") == "did the second task"
    assert not (team.project / "approved").exists()


def test_reasonix_leaves_the_persons_approvals_to_the_person(team, hire):
    agent = hire("reasonix").up()
    write = Call("write_file", {"path": "approved", "content": "x"}, on_bus=False)
    agent.script.work = lambda mail: [answer(mail), write]
    agent.connect()
    url = eventually(lambda: re.search(r"Open (\S+)/\?token=(\S+)", agent.screen()))
    with requests.Session() as browser:
        browser.trust_env = False
        browser.get(f"{url[1]}/?token={url[2]}").raise_for_status()

        def pending():
            return [p["approval"]["tool"] for p in browser.get(f"{url[1]}/pending-prompts").json()]

        agent.ask("the first task")
        eventually(lambda: pending() == ["write_file"])
        agent.script.work = lambda mail: [answer(mail)]
        waiting = agent.send("the second task")
        wait_until_nudged(team, waiting)
        assert pending() == ["write_file"]
        browser.post(f"{url[1]}/cancel", json={}).raise_for_status()
    assert team.reply(waiting, "answer") == "did the second task"
    assert not (team.project / "approved").exists()


@pytest.mark.parametrize("engine", ["opencode", "reasonix"])
@pytest.mark.every_engine
def test_a_control_port_is_on_loopback_and_needs_its_secret(hire, engine):
    agent = hire(engine).up()
    agent.connect()
    [(host, port)] = ports_of(agent)
    assert host == "127.0.0.1"
    with requests.Session() as stranger:
        stranger.trust_env = False
        path = {"opencode": "session", "reasonix": "status"}[engine]
        assert stranger.get(f"http://{host}:{port}/{path}").status_code == 401


def test_leaving_the_terminal_ends_all_that_it_started_and_frees_the_seat(team, agent):
    agent.up().connect()
    agent.wait_for_text(READY.get(agent.engine, "Ctrl-C"))
    family = psutil.Process(agent.session("pid")).children(recursive=True)
    started = [Process.of(process.pid) for process in family]
    if agent.engine == "reasonix":
        agent.press("C-c")
    else:
        agent.submit("/exit", until=lambda: team.state("builder") == "asleep")
    agent.wait_until("asleep")
    assert agent.session("exit_status") == 0
    eventually(lambda: not any(process.is_alive() for process in started))
    assert not list(team.home.sockets.glob("nudge-*"))


@pytest.mark.parametrize("ending", ["bad option", "closed window", "killed"])
@pytest.mark.slow
def test_only_a_crash_of_a_persons_engine_fails_the_seats_open_request(team, hire, ending):
    agent = hire("claude")
    agent.script.work = lambda mail: [Call("reply", {"id": 1, "body": "later", "wake_in": "1h"})]
    request = agent.up().send("the task")
    agent.wait_until("waiting")
    if ending == "bad option":
        agent.settings["args"] = ["--no-such-option"]
        agent.up().open_terminal("cw", "connect", "builder")
    else:
        agent.connect()
        more = agent.send("more about it")
        eventually(lambda: "read" in team.events(more))
        [runner] = psutil.Process(agent.session("pid")).children()
        if ending == "killed":
            runner.children()[0].kill()
        else:
            agent.tmux("kill-server")
    # Not the newest session, since a reminder may have booted another by now.
    ended = "SELECT 1 FROM wakebus.session WHERE origin = 'connect' AND NOT running"
    eventually(lambda: team.sql(ended))
    assert team.bus.show(request)[0].state == ("failed" if ending == "killed" else "open")


@pytest.mark.parametrize("engine", ASKS_FIRST)
@pytest.mark.slow
def test_wakes_follow_the_person_into_a_new_conversation(team, hire, engine):
    agent = hire(engine).up()
    agent.connect()
    agent.ask("the old task")
    agent.wait_for_text("That is all.")
    agent.wait_until("idle")
    start_anew = "/clear" if engine == "claude" else "/new"
    agent.submit(start_anew, until=lambda: "That is all." not in agent.screen())
    agent.wait_for_text(READY[engine])
    agent.submit("a new subject", until=lambda: "That is all." in agent.screen())
    agent.ask("the new task")
    assert agent.model.requests[-1].mentions("a new subject")
    assert not agent.model.requests[-1].mentions("the old task")


def test_a_tighter_sandbox_holds_in_a_codex_conversation_that_began_without_one(team, hire):
    agent = hire("codex", args=["--sandbox", "danger-full-access"])
    agent.up().ask("the first task")
    agent.wait_until("asleep")
    agent.settings["args"] = ["--sandbox", "read-only"]
    agent.up().connect()
    touch = Call("exec_command", {"cmd": "touch escaped"}, on_bus=False)
    agent.script.work = lambda mail: [touch, answer(mail)]
    agent.ask("the second task")
    assert agent.model.requests[-1].mentions("Process exited with code")  # it was tried
    assert not (team.project / "escaped").exists()


def test_a_nudge_that_claude_ignored_is_repeated(team, hire):
    agent = hire("claude").up(nudge_again="1s")
    agent.model.script = lambda r: agent.script(r) if len(agent.model.requests) > 1 else "Later."
    agent.connect()
    assert agent.ask("the task") == "did the task"


def test_claude_in_bypass_mode_is_woken_without_a_dialog(team, hire):
    agent = hire("claude", args=["--permission-mode", "bypassPermissions"])
    agent.env["IS_SANDBOX"] = "1"  # Root may not use that mode otherwise.
    homes.write(agent.home / ".claude/settings.json", '{"skipDangerousModePermissionPrompt": true}')
    homes.write(team.project / ".mcp.json", '{"mcpServers": {"wakebus": {"command": "cw"}}}')
    agent.up().connect()
    assert agent.ask("the task") == "did the task"
    assert team.wakes("builder") == ["nudge"]


def test_typed_inside_a_running_claude_it_makes_that_claude_wakeable(team, hire):
    agent = hire("claude").up()
    prompts = []

    def script(request):
        prompts.append("\n".join(text for _, text in request.news))
        if "take the seat" in prompts[-1]:
            return Call("Bash", {"command": "cw connect builder"}, on_bus=False)
        if wake := re.search(r"has mail: request (\d+)", prompts[-1]):
            return Call("Bash", {"command": f"cw reply {wake[1]} awake"}, on_bus=False)
        return "That is all."

    agent.model.script = script
    env = agent.env | {"PATH": f"{agent.env['PATH']}:{team.env['PATH']}"}
    claude = [homes.INSTALLED / "claude", "take the seat", "--allowedTools", "Bash(cw *)"]
    agent.open_terminal(*claude, env=env)
    agent.wait_for_text("That is all.")
    assert "is now builder" in prompts[-1]
    assert agent.ask("are you there?") == "awake"
    assert team.wakes("builder") == ["nudge"]
