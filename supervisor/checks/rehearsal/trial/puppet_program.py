"""A process that a step plays: puppet_program.py session|nudge|engine|tmux [ARGUMENT]...

It tells the step who it is, passes its input on, and does as the step says. A rehearsal starts
hundreds, so it is run with `python -I -S` and imports only built-in modules.
"""

import _socket
import _thread
import marshal
import posix
import sys


def send(message: str | int | tuple[int, str, list[str], dict[bytes, bytes]]) -> None:
    step.sendall(marshal.dumps(message).hex().encode() + b"\n")


def pass_input_on() -> None:
    for line in open(0):  # noqa: SIM115
        send(line)
    send("")


def start_sleeper(how: str) -> int:
    """A `child` shares this process's group, a `command` has its own, and a `daemon` a session."""
    reader, writer = posix.pipe()
    if (pid := posix.fork()) == 0:
        posix.closerange(0, 3)
        if how == "daemon":
            posix.setsid()
        elif how == "command":
            posix.setpgid(0, 0)
        posix.execv("/bin/sh", ["sh", "-c", "exec sleep 600"])
    posix.close(writer)
    posix.read(reader, 1)  # ends at the exec
    return pid


if __name__ == "__main__":
    step = _socket.socket(_socket.AF_UNIX)
    step.connect(posix.environ[b"REHEARSAL_SOCKET"])
    send((posix.getpid(), posix.getcwd(), sys.argv[1:], posix.environ))
    _thread.start_new_thread(pass_input_on, ())
    for order in open(step.fileno(), closefd=False):  # noqa: SIM115
        verb, argument = marshal.loads(bytes.fromhex(order))
        if verb in ("print", "complain"):
            print(argument, file=sys.stdout if verb == "print" else sys.stderr, flush=True)
        elif verb == "start":
            send(start_sleeper(argument))
        else:
            posix._exit(argument)
    posix._exit(0)
