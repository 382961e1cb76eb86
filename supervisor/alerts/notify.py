"""Alerts through the operator's `notify` command.

The supervisor runs the command itself, since the listener may be the thing that is broken.
"""

import subprocess

from wakebus.base.errors import Unreachable
from wakebus.base.processes import Process, end_family
from wakebus.host.environment import seat_environment
from wakebus.supervisor.alerts.channel import MessageChannel
from wakebus.supervisor.context import Context

NOTIFY_SECONDS = 60


class NotifyCommand(MessageChannel):
    name = "notify"
    fix = "Fix seats.operator.notify, run `cw up`, and try it with: cw alert"

    def is_set_up(self, context: Context) -> bool:
        operator = context.config.seats.get("operator")
        return bool(operator and operator.notify)

    def send(self, context: Context, text: str) -> str:
        operator, location = context.config.seats["operator"], context.location
        name = f"The operator's notify command ({operator.notify[0]})"
        try:
            child = subprocess.Popen(
                operator.notify,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=operator.dir or location.config_path.parent,
                env=seat_environment(location, operator),
            )
        except OSError as error:
            raise Unreachable(f"{name} cannot be started: {error.strerror}.") from None
        with child:
            try:
                child.communicate(f"{text}\n".encode(), NOTIFY_SECONDS)
            except subprocess.TimeoutExpired:
                end_family(Process.of(child.pid))
                raise Unreachable(f"{name} did not finish in {NOTIFY_SECONDS}s.") from None
        if child.returncode:
            raise Unreachable(f"{name} exited with status {child.returncode}.")
        return f"ran {operator.notify[0]}"
