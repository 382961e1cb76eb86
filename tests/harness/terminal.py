"""Running `cw` on a real terminal, or in the background."""

import os
import pty
import select
import termios
from contextlib import contextmanager

from tests.harness.team import BIN, PATIENCE


class Screen:
    def __init__(self, child, fd):
        self.child, self.fd, self.data = child, fd, b""

    def wait_for(self, text):
        """Returns all that it has printed so far."""
        while text.encode() not in self.data:
            assert select.select([self.fd], [], [], PATIENCE)[0], f"no {text!r} in {self.data!r}"
            more = os.read(self.fd, 65536)
            assert more, f"it ended without {text!r}: {self.data!r}"
            self.data += more
        return self.data.decode(errors="replace")


def piped(team, *arguments, **options):
    child = team.start(BIN / "cw", *arguments, **options)
    return Screen(child, child.stdout.fileno())


@contextmanager
def on_terminal(team, *arguments, env=None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 120))
    variables = {"TERM": "xterm", **(env or {})}
    try:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        yield Screen(team.start(BIN / "cw", *arguments, env=variables, **streams), ours)
    finally:
        os.close(ours)
        os.close(theirs)
