"""Starting and ending an engine's programs."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from wakebus.base.errors import Refused
from wakebus.base.processes import Process, end_family
from wakebus.engines.interface import Engine

T = TypeVar("T")
START_SECONDS = 60
END_SECONDS = 2


@contextmanager
def running(engine: Engine, args: list[str], **streams: Any) -> Iterator[subprocess.Popen[str]]:
    try:
        process = subprocess.Popen(
            [engine.program, *args],
            env=engine.environment,
            encoding="utf-8",
            errors="replace",
            **streams,
        )
    except OSError as error:
        raise Refused(
            f"cannot run {engine.program} ({error.strerror}); "
            f"put it on the seat's PATH, or install it with `npm install -g {engine.package}`"
        ) from None
    try:
        yield process
    finally:
        if process.poll() is None:
            # The whole tree, since npm's launchers do not all pass signals on.
            end_family(Process.of(process.pid), grace=END_SECONDS)


@contextmanager
def serving(engine: Engine, args: list[str], reach: Callable[[], T]) -> Iterator[T]:
    """Run a server behind a person's session. Gives the first result of `reach`."""
    log = engine.launch.folder / "server.log"
    with (
        log.open("w") as output,
        running(engine, args, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while True:
            with suppress(OSError):
                reached = reach()
                break
            if server.poll() is not None or time.monotonic() > deadline:
                said = log.read_text(errors="replace").strip()
                raise Refused(f"`{engine.program} {args[0]}` did not start: {said}")
            time.sleep(0.05)
        yield reached
