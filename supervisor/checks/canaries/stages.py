"""The stages that every request passes. A canary's miss names the stage at which it stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from wakebus.base.errors import Refused
from wakebus.db.connection import NotInstalled
from wakebus.supervisor.results import SENDING, waking

RESTORE_SQL = "`cw db migrate` restores the bus's SQL."
RESTART_LISTENER = (
    "On {host}, read logs/listener.log in the bus's home. "
    f"`cw up --restart` replaces the listener, and {RESTORE_SQL}"
)


@dataclass(frozen=True)
class Stage:
    """The texts are those of its incident, and may hold {host} and {canary}."""

    # The rank of a stage that one canary adds after the common ones below.
    OWN_RANK: ClassVar[int] = 10

    name: str
    key: str
    title: str
    fix: str = RESTART_LISTENER
    rank: int = OWN_RANK
    hidden_by: tuple[str, ...] = ()


_WAKING = waking("{host}")
SEND = Stage("send", SENDING, "Mail cannot be sent", RESTORE_SQL, rank=1)
ACK = Stage("ack", _WAKING, "The listener on {host} does not acknowledge requests", rank=2)
LEASE = Stage("lease", _WAKING, "Nothing boots on {host}: no lease is taken", rank=3)
START = Stage("start", _WAKING, "Nothing boots on {host}: sessions do not start", rank=4)
ANSWER = Stage("answer", _WAKING, "Sessions on {host} cannot answer", rank=5)


class Miss(Exception):
    def __init__(self, stage: Stage, why: str) -> None:
        super().__init__(why)
        self.stage = stage


@contextmanager
def errors_miss(stage: Stage) -> Iterator[None]:
    """An error that the database answers with is a miss. Losing the database is not."""
    try:
        yield
    except (Refused, NotInstalled) as error:
        raise Miss(stage, str(error)) from error
