"""An interrupted `cw down` leaves the bus working or down."""

import os
import signal

import psutil
import pytest

from tests.harness.team import BIN, PATIENCE, eventually
from wakebus.db.embedded import EmbeddedPostgres

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]
SLOW_TO_END = "trap 'touch asked' TERM; cw inbox; touch working; while :; do sleep 0.1; done"


def test_an_interrupted_drain_leaves_the_bus_working(team):
    team.up(["ann", "bob"])
    team.bus.handoff("ann", "please")
    ann = team.booted("ann")
    team.settle()
    for how in SIGNALS:
        down = team.start(BIN / "cw", "down", "--drain", start_new_session=True)
        assert "Waiting for ann" in down.stdout.readline()
        sent = team.bus.handoff("bob", "please")
        team.reply(sent.id, "ack")
        if how == signal.SIGTERM:  # as at a logout, where every process gets it
            psutil.Process(down.pid).children()[0].terminate()
        else:
            os.killpg(down.pid, how)
        if how != signal.SIGKILL:
            assert (down.wait(PATIENCE), down.stdout.read()) == (
                130,
                "Interrupted. test stays up.\n",
            )
        bob = team.booted("bob")
        bob.bus.inbox()
        bob.bus.reply(sent.id, "done")
        bob.exit()
    assert ann.process.is_alive()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_down_that_has_begun_to_end_sessions_finishes(embedded_team, how):
    team = embedded_team
    team.up({"bob": {"command": ["sh", "-c", SLOW_TO_END]}})
    team.bus.handoff("bob", "please")
    eventually((team.project / "working").exists)
    running = [*team.session_processes(), team.listener, EmbeddedPostgres(team.home).process()]
    down = team.start(BIN / "cw", "down", start_new_session=True)
    eventually((team.project / "asked").exists)
    os.killpg(down.pid, how)
    assert all(process.wait(PATIENCE) for process in running)
    if how == signal.SIGINT:
        assert down.wait(PATIENCE) == 0
        assert down.stdout.read().endswith("test is down.\n")
