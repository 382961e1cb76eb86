"""A throwaway bus, driven from outside through `cw`, the client and SQL."""

import copy
import json
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg

import wakebus
from wakebus.base.processes import Process
from wakebus.base.python_command import python_module
from wakebus.client.caller import Caller
from wakebus.client.needs import read_needs
from wakebus.config import FILE_NAME
from wakebus.home.paths import Home, data_folder
from wakebus.host.daemons import find_daemon
from wakebus.supervisor.checks.rehearsal.trial.puppets import Puppet, Puppets, await_exit
from wakebus.supervisor.checks.rehearsal.trial.waiting import (
    PATIENCE,
    Background,
    Unexpected,
    becomes,
    eventually,
)

# Made up, and in the environment of `cw up`, so that steps can see where they go.
GITHUB_TOKENS = {"GITHUB_TOKEN": "made-up-github-1", "CW_GITHUB_TOKEN": "made-up-github-2"}
API_KEY = "made-up-key-0123456789"
# A person's seat, whose mail shows how far the listener has got.
MARKER = "marker"

Clients = dict[str, wakebus.Bus]
_clients: ContextVar[Clients] = ContextVar("clients")


def _with_credential(
    connected: Caller, credential: str, seat: str, session: int | None
) -> wakebus.Bus:
    caller = copy.copy(connected)
    caller.credential, caller.seat, caller.session = credential, seat, session
    return wakebus.Bus(caller)


class Bus:
    def __init__(self, folder: Path, url: str, settings: Mapping[str, Any]) -> None:
        self.folder, self.url = folder, url
        self.settings = {"name": folder.name, "host": "rehearsal", **copy.deepcopy(settings)}
        self.seats: dict[str, dict[str, Any]] = {MARKER: {"human": True}}
        self.home = Home(data_folder() / folder.name)
        self.home.create()
        folder.mkdir()
        address = self.home.sockets / "puppets"
        self.puppets = Puppets(self, address)
        self.env = {**os.environ, **GITHUB_TOKENS, "REHEARSAL_SOCKET": str(address)}
        self.env |= {"SOME_API_KEY": API_KEY, "OWNER_URL": url, "PGPASSWORD": "made-up-password"}
        # As if `cw up` were typed in tmux, or by an agent.
        self.env |= {"TMUX": f"{folder}/no-such-server,1,0", "CLAUDECODE": "1"}
        self.env |= {"PAGE_TOPIC": "made-up-topic", "PGPASSFILE": str(folder / "passwords")}
        self._spare_clients: list[Clients] = []

    @contextmanager
    def lend_connections(self) -> Iterator[None]:
        """To this thread. A new connection costs more than most steps, so they are used again."""
        try:
            clients = self._spare_clients.pop()
        except IndexError:
            clients = {"operator": wakebus.Bus.connect(self.url)}
        _clients.set(clients)
        yield
        self._spare_clients.append(clients)

    @property
    def operator(self) -> wakebus.Bus:
        return _clients.get()["operator"]

    def client_of(self, puppet: Puppet) -> wakebus.Bus:
        """A step's sessions share one connection, since each call carries its own token."""
        clients = _clients.get()
        if "session" not in clients:
            clients["session"] = puppet.connect()
        shared = clients["session"].caller
        assert shared.connection  # opens it again if it was closed
        return _with_credential(shared, puppet.env["CW_TOKEN"], puppet.seat, puppet.session)

    def acting_as(self, seat: str) -> wakebus.Bus:
        """A person, or a script with the seat's token. It needs no process and no connection."""
        is_human = "human" in self.seats[seat]
        credential = f"as:{seat}" if is_human else self.operator.control.create_token(seat)
        return _with_credential(self.operator.caller, credential, seat, None)

    @contextmanager
    def connected(self, seat: str) -> Iterator[wakebus.Bus]:
        """As in a shell after a bare `cw connect`. The shell exits at the end of the block."""
        caller = self.operator.caller
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as shell:
            place = self.settings["host"], *Process.of(shell.pid)
            [(session, token, _)] = caller.call("connect_seat", seat, *place, False)
            yield _with_credential(caller, token, seat, session)

    @contextmanager
    def undone(self) -> Iterator[None]:
        """For trying out what would disturb other steps. Nobody else ever sees it."""
        with self.operator.transaction():
            yield
            raise psycopg.Rollback

    def sql(self, query: str, *arguments: object) -> list[tuple[Any, ...]]:
        cursor = self.operator.caller.connection.execute(query, arguments or None)
        return cursor.fetchall() if cursor.description else []

    def column(self, query: str, *arguments: object) -> list[Any]:
        return [value for (value,) in self.sql(query, *arguments)]

    def await_blocking(self, what: str) -> None:
        """Returns once another connection waits for a lock of this step's open transaction."""
        blocked = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
        eventually(lambda: self.sql(blocked), what)

    def start_cw(
        self,
        *arguments: object,
        env: Mapping[str, str] | None = None,
        stdin: int = subprocess.DEVNULL,
    ) -> subprocess.Popen[str]:
        return subprocess.Popen(
            python_module("wakebus", *map(str, arguments)),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.folder,
            env=env or self.env,
            start_new_session=True,
        )

    def output_of(self, command: subprocess.Popen[str], status: int = 0) -> str:
        """Its standard output, or its errors if it is meant to fail."""
        output, errors = Background(command.communicate).result(2 * PATIENCE)
        if command.returncode != status:
            said = (output + errors).strip()[-600:]
            raise Unexpected(f"It expected the status {status}, not {command.returncode}: {said}")
        return errors if status else output

    def cw(self, *arguments: object, status: int = 0, env: Mapping[str, str] | None = None) -> str:
        return self.output_of(self.start_cw(*arguments, env=env), status)

    def write_file(self) -> None:
        text = json.dumps(self.settings | {"seats": self.seats}, indent=1)  # JSON is YAML too
        (self.folder / FILE_NAME).write_text(text)

    def up(self) -> str:
        self.write_file()
        return self.cw("up", "--no-monitor")

    def hang_up(self) -> None:
        """Applies the file with SIGHUP."""
        self.write_file()
        os.kill(self.listener.pid, signal.SIGHUP)
        self.settle()

    @property
    def listener(self) -> Process:
        return eventually(lambda: find_daemon(self.home, "listener"), "a listener")

    def end_listener(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.settle()
        os.kill((listener := self.listener).pid, how)
        await_exit(listener)

    def replies(self, mail: int, kind: str) -> list[str]:
        """The bodies of the mail of that kind about `mail`. It marks nothing read."""
        query = "SELECT body FROM wakebus.agent_org_handoff WHERE reply_to = %s AND kind = %s"
        return self.column(f"{query} ORDER BY id", mail, kind)

    def reply(self, mail: int, kind: str) -> str:
        """Waits for the first of `replies`."""
        return eventually(lambda: self.replies(mail, kind), f"a request's {kind}")[0]

    def state(self, request: int) -> str | None:
        query = (
            "SELECT coalesce(outcome, CASE WHEN held THEN 'held' ELSE 'open' END)"
            " FROM wakebus.agent_org_handoff WHERE id = %s"
        )
        return next(iter(self.column(query, request)), None)

    def events(self, mail: int) -> list[str]:
        return [event.event for event in self.operator.show(mail)[1]]

    def alerts(self, about: str, kind: str = "alert") -> list[str]:
        """The operator's that contain `about`."""
        return self.column(
            "SELECT body FROM wakebus.agent_org_handoff WHERE recipient = 'operator'"
            " AND kind = %s AND strpos(body, %s) > 0 ORDER BY id",
            *(kind, about),
        )

    def cost(self, request: int) -> Decimal:
        return self.operator.spending.of_request(request).usd

    def needs(self, *seats: str) -> list[str]:
        """The kinds of the items about these seats on the list of what needs a person."""
        needs, _ = read_needs(self.operator, self.operator.spending.budgets(), None)
        return sorted(it.kind for it in needs if it.seat in seats)

    def dismiss(self, seats: Sequence[str]) -> None:
        """Ends the sessions of a step's seats, and keeps its leftover mail from booting more."""
        for name in seats:
            if name in self.seats and "human" not in self.seats[name]:
                self.operator.control.pause(name)
            self.puppets.dismiss(name)
        running = "SELECT seat FROM wakebus.session WHERE running AND seat = ANY (%s)"
        becomes(lambda: self.column(running, list(seats)), [])

    def settle(self) -> None:
        """Returns once the listener has dealt with all before it, to show that nothing woke."""
        for _ in range(2):  # the second round covers what the first one's timers sent
            self.reply(marker := self.operator.handoff(MARKER, "settle").id, "ack")
            thread = "wakebus.agent_org_handoff WHERE id = %s OR reply_to = %s"
            self.sql(f"DELETE FROM {thread}", marker, marker)
