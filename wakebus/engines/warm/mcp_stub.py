"""What `cw mcp` runs in a forked runner's session: it hands its input and output to that runner.

If the runner does not take them, it becomes an ordinary `cw mcp`. An engine waits for it before
its first model request, so it is run with `python -I -S` and imports almost nothing.
"""

import _socket
import posix
import sys


def hand_over() -> _socket.socket | None:
    runner = _socket.socket(_socket.AF_UNIX)
    descriptors = b"".join(fd.to_bytes(4, sys.byteorder) for fd in (0, 1))
    try:
        runner.connect(posix.environ[b"CW_MCP_SOCKET"])
        token = posix.environ[b"CW_TOKEN"] + b"\n"
        runner.sendmsg([token], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        return runner if runner.recv(1) else None
    except OSError, KeyError:
        return None


def leave_process_group() -> None:
    """codex waits 2 s at its exit for a server's group to be empty, which a zombie prevents."""
    try:  # noqa: SIM105  (importing contextlib takes too long)
        posix.setpgid(0, posix.getpgid(posix.getppid()))
    except OSError:  # It leads a Unix session, and must stay.
        pass


if __name__ == "__main__":
    if runner := hand_over():
        leave_process_group()
        # The engine expects a process for as long as it is served, and a shell is a small one.
        # It ends when the runner closes the socket.
        posix.dup2(runner.fileno(), 0)
        posix.execv("/bin/sh", ["cw mcp", "-c", "read -r line; exit 0"])
    posix.execv(sys.executable, [sys.executable, "-P", "-m", "wakebus", "mcp"])
