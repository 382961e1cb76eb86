"""`cw mcp` in a forked session is served by the session's runner."""

import json
import os
import socket
from contextlib import ExitStack
from subprocess import PIPE

import psutil
import pytest

from tests.engines.colleague import Hold, answer
from tests.harness.team import PATIENCE, eventually
from tests.mcp.test_server import Tools


@pytest.fixture
def serve(team):
    with ExitStack() as stack:
        yield lambda env: Tools(stack, env, team.project, team.home.bin / "cw")


def python_servers(below):
    commands = (child.cmdline() for child in below.children(recursive=True))
    return [command for command in commands if command[-2:] == ["wakebus", "mcp"]]


def test_any_number_of_clients_are_served_even_when_the_warm_process_has_died(team, warm, serve):
    team.up({"bob": warm.seat(role="Builds things.")})
    bob = warm.wake("bob")
    first = serve(bob.env)
    warm.kill()
    second = serve(bob.env)
    assert not python_servers(psutil.Process())
    assert second.greeting.instructions.endswith("Your seat is bob. Your role: Builds things.")
    assert "please" in first("inbox")
    long_body = "é" * 200_000  # more than a pipe holds
    second("reply", id=bob.request, body=long_body)
    assert team.reply(bob.request, "answer") == long_body


def test_the_stub_ends_when_its_client_closes_its_input(team, warm):
    bob = warm.up("bob").wake("bob")
    stub = team.start(team.home.bin / "cw", "mcp", env=bob.env, stdin=PIPE)
    assert stub.communicate(timeout=PATIENCE) == ("", "")
    assert stub.returncode == 0


def test_the_stub_leaves_the_process_group_that_codex_would_wait_for(team, warm):
    bob = warm.up("bob").wake("bob")
    stub = team.start(team.home.bin / "cw", "mcp", env=bob.env, stdin=PIPE, process_group=0)
    eventually(lambda: os.getpgid(stub.pid) == os.getpgrp())


def test_a_runner_serves_only_its_own_token(team, warm, serve):
    warm.up("ann", "bob")
    ann, bob = warm.wake("ann"), warm.wake("bob")
    bobs_socket = {"CW_MCP_SOCKET": bob.env["CW_MCP_SOCKET"]}
    assert "Your seat is ann." in serve(ann.env | bobs_socket).greeting.instructions

    for token in (b"\n", ann.env["CW_TOKEN"].encode() + b"\n"):
        ours, theirs = socket.socketpair()
        with socket.socket(socket.AF_UNIX) as caller, ours:
            caller.connect(bob.env["CW_MCP_SOCKET"])
            with theirs:
                socket.send_fds(caller, [token], [theirs.fileno()] * 2)
            assert caller.recv(1) == ours.recv(1) == b""


def test_without_its_runner_cw_mcp_serves_by_itself(warm, serve):
    bob = warm.up("bob").wake("bob")
    assert "please" in serve(bob.env | {"CW_MCP_SOCKET": "/no/such/socket"})("inbox")


def test_a_session_runs_even_if_its_socket_cannot_be_made(team, warm, serve):
    warm.up("bob")
    team.home.sockets.rename(team.folder / "elsewhere")
    bob = warm.wake("bob")
    assert bob.was_forked
    assert "please" in serve(bob.env)("inbox")


def test_a_real_engine_starts_no_python_for_its_tools(team, agent):
    # As an earlier release left it in the project for reasonix.
    entry = {"mcpServers": {"wakebus": {"command": "cw", "args": ["mcp"]}}}
    if agent.engine == "reasonix":
        (team.project / ".mcp.json").write_text(json.dumps(entry))
    hold = Hold()
    agent.script.work = lambda mail: [answer(mail), hold]
    request = agent.up().send("this")
    hold.wait()
    runner = psutil.Process(eventually(lambda: agent.session("pid")))
    assert team.reply(request, "answer") == "did this"
    assert "wakebus.engines.warm" in runner.cmdline()
    assert not python_servers(runner)
    hold.release()
