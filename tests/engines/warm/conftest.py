"""Engine seats whose engine the test plays, so that it can hold a session at any point."""

import os
import shlex
import signal

import psutil
import pytest

from tests.harness.team import PATIENCE, eventually
from wakebus.base.processes import Process
from wakebus.host.daemons import find_daemon


class Warmed:
    def __init__(self, team):
        self.team = team
        self._bin = team.folder / "engines"
        self._bin.mkdir()
        puppet = shlex.join(team.puppet_command)
        result = '{"status": "ok", "conversationId": "c"}'
        engine = self._bin / "zulu"
        engine.write_text(f"#!/bin/sh\n{puppet} </dev/null || exit\necho '{result}'\n")
        engine.chmod(0o755)

    def seat(self, env=None, **settings):
        path = f"{self._bin}:{self.team.env['PATH']}"
        return {"engine": "zulu", "env": {"PATH": path} | (env or {}), **settings}

    def up(self, *names):
        self.team.up({name: self.seat() for name in names})
        return self

    @property
    def process(self):
        """The warm process, if one is ready."""
        return find_daemon(self.team.home, "warm")

    def spares(self):
        forks = psutil.Process(self.process.pid).children()
        sessions = {process.pid for process in self.team.session_processes()}
        return [Process.of(fork.pid) for fork in forks if fork.pid not in sessions]

    def kill(self):
        old = self.process
        os.kill(old.pid, signal.SIGKILL)
        assert old.wait(PATIENCE)
        return old

    def wait_for_successor(self, old):
        return eventually(lambda: self.process not in (None, old))

    def wake(self, seat):
        """Returns the engine, with its `request` and its `runner`."""
        request = self.team.bus.handoff(seat, "please").id
        engine = self.team.booted(seat)
        recorded = "SELECT pid, birth FROM wakebus.session WHERE id = %s AND pid IS NOT NULL"
        [runner] = eventually(lambda: self.team.sql(recorded, engine.session))
        engine.request, engine.runner = request, Process(*runner)
        engine.was_forked = "wakebus.engines.warm" in psutil.Process(runner[0]).cmdline()
        return engine

    def finish(self, engine):
        engine.bus.inbox()
        engine.bus.reply(engine.request, "done")
        engine.exit()

    def exit_status(self, engine):
        engine.wait_until_ended()
        query = "SELECT exit_status FROM wakebus.session WHERE id = %s"
        return self.team.sql(query, engine.session)[0][0]


@pytest.fixture
def warm(team):
    return Warmed(team)
