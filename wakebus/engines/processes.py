"""Starting and ending an engine's programs."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any

import psutil

from wakebus.base.errors import Refused
from wakebus.base.processes import Process, end_family
from wakebus.engines import streams
from wakebus.engines.interface import Engine
from wakebus.engines.npm_launcher import native_program
from wakebus.engines.versions import install_command

START_SECONDS = 60
END_SECONDS = 2
COMMAND_END_SECONDS = 0.5


@contextmanager
def _killed_with_runner(engine: Popen[bytes]) -> Iterator[None]:
    """An engine that outlived its runner would go on spending, with nothing to meter or stop it.

    A shell in the engine's process group waits on a pipe from the runner, and kills that group if
    the pipe closes.
    """
    script = "read -r _ || kill -s KILL 0"
    with Popen(["/bin/sh", "-c", script], stdin=PIPE, env={}, process_group=engine.pid) as guard:
        try:
            yield
        finally:
            guard.kill()


@contextmanager
def running(engine: Engine, args: list[str], **options: Any) -> Iterator[Popen[bytes]]:
    is_booted = options.get("process_group") == 0
    # A person's session keeps the launcher, which tells the engine how to update itself.
    program = (is_booted and native_program(engine)) or engine.program
    try:
        process = subprocess.Popen([program, *args], env=engine.environment, **options)
    except OSError as error:
        raise Refused(
            f"cannot run {engine.program} ({error.strerror}); "
            f"put it on the seat's PATH, or install it with `{install_command(type(engine))}`"
        ) from None
    try:
        with _killed_with_runner(process) if is_booted else nullcontext():
            yield process
    finally:
        if process.poll() is None:
            # The whole tree, since npm's launchers do not all pass signals on.
            end_family(Process.of(process.pid), grace=END_SECONDS)
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            streams.close(pipe)


@contextmanager
def piped(
    engine: Engine, args: list[str]
) -> Iterator[tuple[Popen[bytes], IO[bytes], streams.Lines]]:
    """For a booted turn. Gives the process, its input and its output."""
    with running(engine, args, stdin=PIPE, stdout=PIPE, stderr=PIPE, process_group=0) as process:
        assert process.stdin and process.stdout
        yield process, process.stdin, streams.Lines(process.stdout)


@contextmanager
def serving[T](
    engine: Engine, args: list[str], reach: Callable[[], T], **options: Any
) -> Iterator[tuple[Popen[bytes], T]]:
    """Runs a server. Gives its process and the first result of `reach`."""
    log = engine.launch.folder / "server.log"
    with (
        log.open("w") as output,
        running(engine, args, stdin=DEVNULL, stdout=output, stderr=output, **options) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while True:
            with suppress(OSError):
                reached = reach()
                break
            if server.poll() is not None or time.monotonic() > deadline:
                said = log.read_text(errors="replace").strip()
                raise Refused(f"`{engine.program} {args[0]}` did not start: {said}")
            time.sleep(0.003)
        yield server, reached


def signal_group(group: int, number: int = signal.SIGTERM) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def end_commands(engine: Popen[bytes]) -> None:
    """Ends the commands that a booted engine is running. Each has a process group of its own."""
    commands: dict[Process, int] = {}
    with suppress(psutil.Error):
        for child in psutil.Process(engine.pid).children(recursive=True):
            with suppress(psutil.Error, ProcessLookupError):
                if (group := os.getpgid(child.pid)) not in (engine.pid, os.getpgrp()):
                    commands[Process.of(child.pid)] = group
    for group in set(commands.values()):
        signal_group(group)
    deadline = time.monotonic() + COMMAND_END_SECONDS
    for command in commands:
        command.wait(deadline - time.monotonic())
    for group in set(commands.values()):
        signal_group(group, signal.SIGKILL)


def kill(engine: Popen[bytes]) -> None:
    """Ends a booted engine and its commands. A paused one does not run again first."""
    if engine.poll() is None:
        end_commands(engine)
    signal_group(engine.pid, signal.SIGKILL)
    engine.wait()
