"""Passes nudges on to a running agent, from a process that the agent itself has started."""

import json
import os
import select
import sys
from contextlib import suppress
from pathlib import Path

from wakebus.base.processes import Process
from wakebus.base.python_command import python_module
from wakebus.engines import load, nudges


def command(engine: str, path: str) -> list[str]:
    """The agent's pid goes last."""
    return python_module(f"{__package__}.relay", engine, path)


def main(engine: str, path: str, pid: str) -> None:
    exited = Process.of(int(pid)).exit_fd()
    wake = load(engine).waker(int(pid), os.environ)
    if exited is None or wake is None:
        return
    if Path(path).exists():
        return  # An earlier relay of this session has it.
    with nudges.bound(path) as listening:
        print(json.dumps({"relaying": True}), flush=True)
        while exited not in select.select([exited, listening.fileno()], [], [])[0]:
            # A wake that fails is not lost: the listener repeats a nudge that led to no read.
            with suppress(OSError):
                wake(nudges.receive(listening))


if __name__ == "__main__":
    main(*sys.argv[1:])
