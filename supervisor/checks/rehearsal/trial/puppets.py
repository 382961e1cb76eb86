"""Real processes that the listener starts, and whose part the steps play."""

import marshal
import os
import signal
import socket
import sys
import threading
from collections import defaultdict, deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import wakebus
from wakebus.base.processes import SESSION_MARK, Process
from wakebus.supervisor.checks.rehearsal.trial.waiting import PATIENCE, becomes, wait_for
lazy from wakebus.supervisor.checks.rehearsal.trial.bus import Bus

PROGRAM = [sys.executable, "-I", "-S", "-Xutf8", str(Path(__file__).with_name("puppet_program.py"))]
SESSION = [*PROGRAM, "session"]
NUDGE = [*PROGRAM, "nudge"]
WITH_SKIPPING_CLOCK = [sys.executable, "-P", str(Path(__file__).with_name("skipping_clock.py"))]


class Arrivals[T]:
    def __init__(self) -> None:
        self.waiting: deque[T] = deque()
        self._count = threading.Semaphore(0)

    def add(self, item: T) -> None:
        self.waiting.append(item)
        self._count.release()

    def take(self, what: str, most: float = PATIENCE) -> T:
        wait_for(lambda seconds: self._count.acquire(timeout=seconds), what, most)
        return self.waiting.popleft()


class Puppet:
    def __init__(self, bus: Bus, channel: socket.socket) -> None:
        self._bus, self._channel = bus, channel
        self._messages = (marshal.loads(bytes.fromhex(line)) for line in channel.makefile())
        self.pid, folder, (self.role, *self.arguments), variables = next(self._messages)
        self.folder = Path(folder)
        self.env = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
        self.seat = self.env.get("CW_SEAT") or self.env["REHEARSAL_SEAT"]  # a job has no seat
        self.process = Process.of_child(self.pid)
        self.input: Arrivals[str] = Arrivals()  # lines, and then "" for the end
        self._started: Arrivals[int] = Arrivals()

    def receive(self) -> None:
        with suppress(OSError, ValueError, EOFError):
            for message in self._messages:
                arrivals: Arrivals[Any] = self.input if isinstance(message, str) else self._started
                arrivals.add(message)
        self.input.add("")
        self._channel.close()

    @property
    def session(self) -> int:
        return int(self.env[SESSION_MARK].rpartition("#")[2])

    @cached_property
    def wake(self) -> str:
        """All of its standard input."""
        return "".join(iter(lambda: self.input.take("the end of the wake text"), ""))

    @cached_property
    def bus(self) -> wakebus.Bus:
        """Acts with the session's token and database role."""
        return self._bus.client_of(self)

    def connect(self) -> wakebus.Bus:
        """The same on a connection of its own, for a call that blocks."""
        return wakebus.Bus.connect(self.env["CW_DATABASE_URL"], token=self.env["CW_TOKEN"])

    def read(self) -> list[str]:
        """Reads its inbox, and returns the kinds of mail."""
        return [mail.kind for mail in self.bus.inbox()]

    def may_run(self, command: str = "make test", tool: str = "Bash") -> bool:
        """Asks for the permission, as a runner would."""
        return self.bus.session.ask_permission(tool, {"command": command}).allowed

    def _order(self, verb: str, argument: str | int) -> None:
        with suppress(OSError):  # It has been ended, which a later expectation will show.
            self._channel.sendall(marshal.dumps((verb, argument)).hex().encode() + b"\n")

    def print(self, text: str) -> None:
        self._order("print", text)

    def complain(self, text: str) -> None:
        self._order("complain", text)

    def start(self, how: Literal["child", "command", "daemon"]) -> Process:
        self._order("start", how)
        return Process.of(self._started.take(f"a {how} of {self.seat}"))

    def leave(self, status: int = 0) -> None:
        self._order("exit", status)

    def exit(self, status: int = 0) -> None:
        """Returns once the bus knows that the session has ended."""
        self.leave(status)
        self.await_end()

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        await_exit(self.process)

    def await_end(self) -> None:
        await_exit(self.process)
        running = "SELECT running FROM wakebus.session WHERE id = %s"
        becomes(lambda: self._bus.column(running, self.session), [False])


def await_exit(*processes: Process) -> None:
    for process in processes:
        wait_for(process.wait, "a process to end")


class Puppets:
    """Takes the puppets of one bus in as they start."""

    def __init__(self, bus: Bus, address: Path) -> None:
        self._bus = bus
        self._arrivals: dict[tuple[str, str], Arrivals[Puppet]] = defaultdict(Arrivals)
        self._of_seat: dict[str, list[Puppet]] = defaultdict(list)
        self._dismissed: set[str] = set()
        self._lock = threading.Lock()
        self._server = socket.create_server(str(address), family=socket.AF_UNIX, backlog=200)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            channel, _ = self._server.accept()
            threading.Thread(target=self._serve, args=(channel,), daemon=True).start()

    def _serve(self, channel: socket.socket) -> None:
        puppet = Puppet(self._bus, channel)
        with self._lock:
            self._of_seat[puppet.seat].append(puppet)
            self._arrivals[puppet.seat, puppet.role].add(puppet)
            if puppet.seat in self._dismissed:
                puppet.leave()
        puppet.receive()

    def arrivals(self, seat: str, role: str) -> Arrivals[Puppet]:
        with self._lock:
            return self._arrivals[seat, role]

    def dismiss(self, seat: str) -> None:
        with self._lock:
            self._dismissed.add(seat)
            for puppet in self._of_seat[seat]:
                puppet.leave()
