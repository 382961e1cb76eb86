"""A throwaway project, driven through the real `cw` in an emptied environment."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import psutil
import yaml

from wakebus import Bus
from wakebus.base.processes import SESSION_MARK, Process, end_family, marked_processes
from wakebus.db.connection import connect
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.paths import Home
from wakebus.host.daemons import find_daemon

BIN = Path(sys.executable).parent
PATIENCE = 45


def eventually(check, timeout=PATIENCE):
    """Returns the first true value of `check`, for state that sends no event of its own."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Puppet:
    """A real session's process, and a Bus that acts with its token."""

    def __init__(self, team, channel):
        self.team, self.channel = team, channel
        with channel.makefile() as lines:
            hello = json.loads(lines.readline())
        self.pid, self.env, self.wake = hello["pid"], hello["env"], hello["wake"]
        self.seat = self.env["CW_SEAT"]
        self.session = int(self.env["CW_TOKEN"].split("_")[1])
        self.process = Process.of(self.pid)

    @property
    def unmarked_env(self):
        """For a process that must outlast a stop, which ends all that has the session's mark."""
        return {name: value for name, value in self.env.items() if name != SESSION_MARK}

    @cached_property
    def bus(self):
        return Bus.connect(self.env["CW_DATABASE_URL"], token=self.env["CW_TOKEN"])

    def exit(self, status=0, *, wait=True):
        """With `wait`, returns once the database knows that the session has ended."""
        with suppress(BrokenPipeError):  # The bus may have ended it first, as a budget does.
            self.channel.sendall(str(status).encode())
        if wait:
            self.wait_until_ended()

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait(PATIENCE)

    def wait_until_ended(self):
        ended = "SELECT 1 FROM wakebus.session WHERE id = %s AND NOT running"
        eventually(lambda: self.team.sql(ended, self.session))
        self.close()

    def close(self):
        self.channel.close()
        if bus := self.__dict__.pop("bus", None):
            bus.close()


class Team:
    def __init__(self, folder, url, **settings):
        self.folder = folder
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        (folder / "user").mkdir()
        self.home = Home(folder / "data" / "test")
        self.config = self.project / "wakebus.yaml"
        self.settings = {"name": "test", **({"database": url} if url else {}), **settings}
        self.env = {
            "PATH": f"{BIN}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(folder / "user"),
            "CW_HOME": str(folder / "data"),
            "LANG": "C.UTF-8",
        }
        self.program = BIN / "cw"
        self.rehearses = False  # its supervisor would, and that takes longer than most tests
        self._url = url
        self._started, self._puppets, self._unclaimed = [], [], defaultdict(list)
        self._stage = socket.socket(socket.AF_UNIX)
        self._stage.bind(str(folder / "stage"))
        self._stage.listen(200)
        script = str(Path(__file__).with_name("puppet.py"))
        self.puppet_command = [sys.executable, "-I", "-S", script, str(folder / "stage")]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for name in ("monitor", "listener"):
            if daemon := find_daemon(self.home, name):
                end_family(daemon, grace=0.2)
        for process in self.session_processes():
            end_family(process, grace=0.2)
        for process, environment in list(marked_processes()):
            if environment[SESSION_MARK].startswith(f"{self.home.path}#"):
                with suppress(psutil.Error):
                    process.kill()
        for child, process in self._started:
            end_family(process, grace=0.2)
            with suppress(BrokenPipeError), child:
                pass  # closes its pipes and reaps it
        for closable in (*self._puppets, self._stage, self.__dict__.get("bus")):
            if closable:
                closable.close()
        EmbeddedPostgres(self.home).stop()
        log = self.home.logs / "listener.log"
        if "PYTEST_CURRENT_TEST" in os.environ and log.exists():
            print(log.read_text()[-6000:])  # pytest shows it when the test fails

    @property
    def url(self):
        return self._url or EmbeddedPostgres(self.home).url

    def puppet(self, **settings):
        """The settings of a seat whose sessions the test plays. See `booted`."""
        return {"command": self.puppet_command, **settings}

    def write(self, seats, **settings):
        """`seats` maps names to settings. A list of names means puppets."""
        if not isinstance(seats, dict):
            seats = {name: self.puppet() for name in seats}
        settings = self.settings | settings | {"seats": seats}
        if not self.rehearses:
            off = {"rehearsal": {"enabled": False}}
            settings["supervisor"] = off | settings.get("supervisor", {})
        self.config.write_text(yaml.safe_dump(settings))

    def up(self, seats=None, *, monitor=False, **settings):
        if seats is not None:
            self.write(seats, **settings)
        return self.cw("up", *([] if monitor else ["--no-monitor"]))

    def cw(self, *arguments, status=0, env=None, input="", cwd=None):
        """Runs `cw` and checks its exit status, unless that is None."""
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            input=input,
            capture_output=True,
            text=isinstance(input, str),
            cwd=cwd or self.project,
            env=self.env | (env or {}),
            timeout=120,
        )
        assert status in (None, done.returncode), f"{done.returncode}: {done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cw(*arguments, "--json", **options).stdout)

    def start(self, *argv, env=None, **options):
        """Starts a process that is ended with the test."""
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | {"stdin": subprocess.DEVNULL}
        child = subprocess.Popen(
            list(map(str, argv)),
            **{"cwd": self.project, "env": self.env | (env or {}), "text": True, **pipes} | options,
        )
        self._started.append((child, Process.of(child.pid)))
        return child

    @cached_property
    def bus(self):
        """The operator's."""
        return Bus.connect(self.url)

    def sql(self, query, *arguments):
        cursor = self.bus.caller.connection.execute(query, arguments or None)
        return cursor.fetchall() if cursor.description is not None else []

    def connection(self):
        return closing(connect(self.url))

    def booted(self, seat, timeout=PATIENCE):
        """Waits for the seat's next puppet session."""
        self._stage.settimeout(timeout)
        while not self._unclaimed[seat]:
            puppet = Puppet(self, self._stage.accept()[0])
            self._puppets.append(puppet)
            self._unclaimed[puppet.seat].append(puppet)
        return self._unclaimed[seat].pop(0)

    def replies(self, mail_id, kind):
        """The bodies of the mail of that kind about `mail_id`. It marks nothing read."""
        query = "SELECT body FROM wakebus.agent_org_handoff WHERE (reply_to, kind) = (%s, %s)"
        return [body for (body,) in self.sql(query + " ORDER BY id", mail_id, kind)]

    def reply(self, mail_id, kind):
        """Waits for the first of `replies`."""
        return eventually(lambda: self.replies(mail_id, kind))[0]

    def events(self, mail_id):
        return [event.event for event in self.bus.show(mail_id)[1]]

    def wakes(self, seat):
        query = "SELECT how FROM wakebus.wake WHERE seat = %s ORDER BY number"
        return [how for (how,) in self.sql(query, seat)]

    def state(self, seat):
        return next(mate.state for mate in self.bus.team() if mate.name == seat)

    def settle(self):
        """Returns once the listener has dealt with all before it, to show that nothing woke."""
        for _ in range(2):  # the second round covers what the first one's timers sent
            marker = self.bus.handoff("operator", "settle").id
            self.reply(marker, "ack")
            self.sql("DELETE FROM wakebus.agent_org_handoff WHERE %s IN (id, reply_to)", marker)

    @property
    def listener(self):
        return find_daemon(self.home, "listener")

    def session_processes(self, seat=None):
        for note in (self.folder / "data" / ".sessions").glob("[0-9]*"):
            with suppress(OSError):
                _, name, *_, pid, birth = json.loads(note.read_text())
                if pid != os.getpid() and seat in (None, name):
                    yield Process(pid, birth)

    def kill_listener(self, how=signal.SIGKILL):
        listener = self.listener
        os.kill(listener.pid, how)
        assert listener.wait(PATIENCE)
