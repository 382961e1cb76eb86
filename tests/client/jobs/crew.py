"""Real `cw work` processes, whose commands the test plays."""

import json
import socket
import sys
from pathlib import Path

from tests.harness.team import BIN, PATIENCE, eventually
from wakebus.base.processes import Process


class Run:
    """One attempt at a job, by a command that is waiting to be told how to exit."""

    def __init__(self, channel):
        self.channel = channel
        with channel.makefile() as lines:
            hello = json.loads(lines.readline())
        self.body, self.env = hello["body"], hello["env"]
        self.id, self.attempt = int(self.env["CW_JOB_ID"]), int(self.env["CW_JOB_ATTEMPT"])
        self.process = Process.of(hello["pid"])

    def exit(self, status=0):
        self.channel.sendall(str(status).encode())
        assert self.process.wait(PATIENCE)


class Crew:
    def __init__(self, team):
        self.team = team
        self._runs = []
        path = str(team.folder / "crew")
        self._door = socket.create_server(path, family=socket.AF_UNIX)
        self._door.settimeout(PATIENCE)
        self.command = [sys.executable, "-I", "-S", Path(__file__).with_name("command.py"), path]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for closable in (self._door, *(run.channel for run in self._runs)):
            closable.close()

    def start(self, *options, command=None, **how):
        argv = (BIN / "cw", "work", "q", *options, "--", *(command or self.command))
        return self.team.start(*argv, **how)

    def next_run(self):
        self._runs.append(Run(self._door.accept()[0]))
        return self._runs[-1]

    def wait_until_idle(self, workers=1):
        idle = "SELECT count(*) FROM wakebus.worker WHERE idle"
        eventually(lambda: self.team.sql(idle) == [(workers,)])

    def states(self):
        return [(job.state, job.attempts) for job in self.team.bus.jobs("q")]


def last_words(worker, status=0):
    """Waits for a worker to exit, and returns what it wrote to standard error."""
    _, errors = worker.communicate(timeout=PATIENCE)
    assert worker.returncode == status, errors
    assert "Traceback" not in errors
    return errors
