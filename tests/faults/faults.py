"""The faults. Each returns how it is undone, or None if it found nothing to strike."""

import os
import signal
from contextlib import suppress

from tests.harness.cluster import crash
from wakebus.base.processes import Process
from wakebus.host.daemons import find_daemon


def _strike(run, processes, how):
    if not (alive := [process for process in processes if process and process.is_alive()]):
        return None
    victim = run.random.choice(alive)

    def send(number):
        if victim.is_alive():
            with suppress(ProcessLookupError):
                os.kill(victim.pid, number)

    send(how)
    return lambda: send(signal.SIGCONT)


def _listeners(run):
    return [host.listener for host in run.hosts]


def _sessions(run):
    return [process for host in run.hosts for process in host.session_processes()]


def _warm_processes(run):
    return [find_daemon(host.home, "warm") for host in run.hosts]


def _runners(run):
    pairs = zip(run.hosts, run.spenders, strict=True)
    return [process for host, spender in pairs for process in host.session_processes(spender.name)]


def _workers(run):
    return [Process.of(child.pid) for child in run.workers.values() if child.poll() is None]


def cut_listen(run):
    wires = run.random.choice(run.proxies).named("wakebus doorbell")
    for wire in wires:
        wire.cut()
    return (lambda: None) if wires else None


def half_open(run):
    application = run.random.choice(["wakebus doorbell", "wakebus listener", "wakebus"])
    wires = run.random.choice(run.proxies).go_silent(application)
    # Now and then it lasts until the product gives the connection up by itself.
    is_lasting = run.random.random() < run.lasting_share
    return (lambda: is_lasting or [wire.cut() for wire in wires]) if wires else None


def crash_postgres(run):
    if not run.postgres.process():
        return None
    crash(run.postgres)
    return run.postgres.start


# Each with its weight.
FAULTS = {
    "kill a listener": (3, lambda run: _strike(run, _listeners(run), signal.SIGKILL)),
    "freeze a listener": (3, lambda run: _strike(run, _listeners(run), signal.SIGSTOP)),
    "kill a session": (4, lambda run: _strike(run, _sessions(run), signal.SIGKILL)),
    "freeze a session": (3, lambda run: _strike(run, _sessions(run), signal.SIGSTOP)),
    "kill a runner": (1, lambda run: _strike(run, _runners(run), signal.SIGKILL)),
    "freeze a runner": (1, lambda run: _strike(run, _runners(run), signal.SIGSTOP)),
    "kill a warm process": (1, lambda run: _strike(run, _warm_processes(run), signal.SIGKILL)),
    "freeze a warm process": (1, lambda run: _strike(run, _warm_processes(run), signal.SIGSTOP)),
    "kill a worker": (2, lambda run: _strike(run, _workers(run), signal.SIGKILL)),
    "freeze a worker": (2, lambda run: _strike(run, _workers(run), signal.SIGSTOP)),
    "cut LISTEN": (2, cut_listen),
    "half-open connection": (2, half_open),
    "crash Postgres": (1, crash_postgres),
}
