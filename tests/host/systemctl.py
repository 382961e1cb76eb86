"""Takes systemctl's place: runs a unit's ExecStart, and waits for READY=1 if it is to notify."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

verb, *rest = sys.argv[2:]
home = Path.home()
with (home / "calls").open("a") as calls:
    print(verb, *rest, file=calls)
if verb == "daemon-reload" or rest[-1].endswith(".timer"):
    sys.exit()

record = home / f"{rest[-1]}.pid"
running = None
with suppress(OSError, psutil.Error):
    running = psutil.Process(json.loads(record.read_text()))

if verb == "is-active":
    sys.exit(0 if running else 3)
elif verb == "disable" and running:
    running.send_signal(signal.SIGTERM)  # to the main process alone, as KillMode=process does
    with suppress(psutil.NoSuchProcess):
        while running.status() != psutil.STATUS_ZOMBIE:
            with suppress(psutil.TimeoutExpired):
                running.wait(0.05)
    record.unlink()
elif verb == "enable" and not running:
    unit = (home / ".config/systemd/user" / rest[-1]).read_text()
    command = unit.partition("ExecStart=:")[2].partition("\n")[0].replace("%%", "%")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        (address := home / "notify").unlink(missing_ok=True)
        manager.bind(str(address))
        manager.settimeout(0.1)
        child = subprocess.Popen(
            shlex.split(command),
            env={"HOME": os.environ["HOME"], "NOTIFY_SOCKET": str(address)},
            cwd="/",
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
        )
        while "Type=notify" in unit:
            with suppress(TimeoutError):
                if manager.recv(64) == b"READY=1":
                    break
            if child.poll() is not None:
                sys.exit("Job failed because the control process exited with error code.")
    record.write_text(str(child.pid))
