"""What reading and answering mail does for a session that works in a git checkout."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wakebus.base.errors import WakebusError
from wakebus.client.caller import Caller
from wakebus.client.records import Mail
lazy from wakebus.client.checkouts.answers import work_for_answer
lazy from wakebus.client.checkouts.refreshing import refresh
lazy from wakebus.client.checkouts.worktree import Worktree

log = logging.getLogger(__name__)

# The session's tasks, for the git hook that names them. From a sandbox it cannot ask the bus.
TASK_FILE = "CW_TASK_FILE"
# The top folder of the session's worktree.
WORKTREE = "CW_WORKTREE"


@contextmanager
def _never_losing_mail() -> Iterator[None]:
    try:
        yield
    except (WakebusError, OSError) as error:
        log.warning("%s", error)


def note_work(caller: Caller, just_read: Sequence[Mail] = ()) -> None:
    """Keeps the task file current. A new request, with no other begun, refreshes the worktree."""
    if not (caller.session and TASK_FILE in os.environ):
        return
    new = [mail.id for mail in just_read if mail.state == "open" and not mail.again]
    with _never_losing_mail():
        [(tasks, is_midway)] = caller.call("work_of_session", new)
        if tasks:
            Path(os.environ[TASK_FILE]).write_text(", ".join(map(str, tasks)) + "\n")
        if new and not is_midway and WORKTREE in os.environ:
            refresh(Worktree.load(Path(os.environ[WORKTREE])), is_midway=lambda: False)


def work_arguments(caller: Caller) -> list[str]:
    """The last argument of `reply`, for a session in a worktree."""
    if caller.session and WORKTREE in os.environ:
        with _never_losing_mail():
            return [work_for_answer(Worktree.load(Path(os.environ[WORKTREE])))]
    return []
