"""The warm process, from which runners are forked."""

import os
import signal
import socket

import psutil

from wakebus.engines import warm
from wakebus.home.paths import write_private
from wakebus.host.daemons import find_daemon
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    Background,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


def _is_served(agent: Claude, token: str) -> bool:
    """Whether its runner takes over the pipes of a `cw mcp` that shows this token."""
    with socket.socket(socket.AF_UNIX) as stub, open(os.devnull, "r+b") as pipe:  # noqa: PTH123
        stub.connect(agent.puppet.env["CW_MCP_SOCKET"])
        socket.send_fds(stub, [f"{token}\n".encode()], [pipe.fileno()] * 2)
        return bool(Background(lambda: stub.recv(1)).result())


@step(last=True, ann={"env": {"ONLY_ANNS": "yes"}, **ENGINE}, bob=ENGINE, cy=ENGINE)
def wakes_go_on_without_it_and_its_forks_share_nothing(
    bus: Bus, ann: Seat, bob: Seat, cy: Seat
) -> None:
    request = ann.send()
    anns = Claude(ann)
    old = eventually(lambda: find_daemon(bus.home, "warm"), "a warm process")
    os.kill(old.pid, signal.SIGKILL)
    await_exit(old)
    cy.send()
    cys = Claude(cy)
    same(anns.call_model(output=1), True)
    for length in range(1, 26):
        write_private(log := bus.home.session_log(ann, 0).with_name(f"{'0' * length}.log"), "old")
    anns.answer(request)
    same(bus.column("SELECT exit_status FROM wakebus.session WHERE seat = %s", ann), [0])
    becomes(lambda: len(list(log.parent.glob("0*.log"))), 19)

    eventually(lambda: find_daemon(bus.home, "warm"), "a new warm process")
    bob.send()
    bobs = Claude(bob)
    runner = psutil.Process(psutil.Process(bobs.puppet.pid).ppid())
    has(runner.cmdline(), warm.__name__)
    lacks(runner.environ(), "GITHUB_TOKEN", "PGPASSWORD", "OWNER_URL")  # which `ps` can show
    lacks(bobs.puppet.env, "ONLY_ANNS")
    tokens = [it.puppet.env["CW_TOKEN"] for it in (cys, bobs)]
    same([_is_served(bobs, token) for token in ("", *tokens)], [False, False, True])
