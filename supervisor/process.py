"""The two ways to run the supervisor: one pass, or until it is stopped."""

import logging
import signal
from logging.handlers import RotatingFileHandler

from filelock import Timeout

from wakebus.base.errors import Refused
from wakebus.home.paths import private_folder
from wakebus.host.loaded_code import note_loaded_code
from wakebus.supervisor.context import Context
from wakebus.supervisor.monitor import Monitor


def run_once(context: Context, *, everything: bool) -> None:
    path = private_folder(context.location.home.logs) / "monitor-once.log"
    _log_to(RotatingFileHandler(path, maxBytes=1 << 20, backupCount=1, delay=True))
    Monitor(context, resident=False, everything=everything).run()


def run_until_stopped(context: Context) -> None:
    _log_to(logging.StreamHandler())
    monitor = Monitor(context, resident=True)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: monitor.stop())
    try:
        held = context.store.lock("resident").acquire(blocking=False)
    except Timeout:
        home = context.location.home.path
        raise Refused(f"A supervisor is already running for {home}. See: cw status") from None
    with held:
        note_loaded_code(context.location.home, "supervisor")
        monitor.run()


def _log_to(handler: logging.Handler) -> None:
    logging.raiseExceptions = False  # A log that cannot be written must not stop the alerts.
    layout = "%(asctime)s %(levelname)s %(message)s"
    logging.basicConfig(level=logging.INFO, format=layout, handlers=[handler])
