"""Giving a live session one more turn. A slow nudge never blocks the listener."""

import json
import logging
import subprocess
import threading
from pathlib import Path

from wakebus.config.settings import Seat
from wakebus.engines.nudges import send
from wakebus.sessions.launch import Launcher, tmux_target_file

log = logging.getLogger(__name__)

_TIMEOUT = 30


def nudge(launcher: Launcher, name: str, seat: Seat, session: int, pid: int, text: str) -> None:
    """A nudge that fails is only logged: the mail stays unread, so it is repeated."""
    try:
        if seat.engine:
            send(str(launcher.home.nudge_socket(session)), text)
            return
        commands = _typed_into_tmux(launcher, name) if seat.tmux else [list(seat.nudge)]
    except OSError as error:
        log.warning("%s: the nudge failed: %s", name, error)
        return
    environment = launcher.nudge_environment(name, seat, pid)
    arguments = (name, commands, text, launcher.folder(seat), environment)
    threading.Thread(target=_run, args=arguments, daemon=True).start()


def _typed_into_tmux(launcher: Launcher, name: str) -> list[list[str]]:
    server, pane = json.loads(tmux_target_file(launcher.home, name).read_text())
    tmux, buffer = ["tmux", "-S", server], f"wakebus-{name}"
    # Enter goes separately, or some programs take it for part of the paste.
    return [
        [*tmux, "load-buffer", "-b", buffer, "-"],
        [*tmux, "paste-buffer", "-p", "-d", "-b", buffer, "-t", pane],
        [*tmux, "send-keys", "-t", pane, "Enter"],
    ]


def _run(
    name: str, commands: list[list[str]], text: str, folder: Path, environment: dict[str, str]
) -> None:
    try:
        for command in filter(None, commands):
            subprocess.run(
                command,
                input=text.encode(),
                stdout=subprocess.DEVNULL,
                cwd=folder,
                env=environment,
                timeout=_TIMEOUT,
                check=True,
            )
    except OSError as error:
        log.warning("%s: the nudge failed: %s", name, error)
    except subprocess.SubprocessError as error:
        status = getattr(error, "returncode", None)
        log.warning("%s: the nudge %s", name, f"exited with status {status}" if status else "hung")
