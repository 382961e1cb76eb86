"""What the job queues hand to a handler, and return to a caller."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

JobState = Literal["ready", "running", "retrying", "failed"]


class Job(NamedTuple):
    id: int
    queue: str
    body: str
    attempt: int  # from 1


class JobInfo(NamedTuple):
    id: int
    state: JobState
    attempts: int  # made so far, counting one that is running
    body: str  # in a list of several, its first 10,000 characters
    error: str | None  # of the last attempt
    failed_at: datetime | None


class QueueInfo(NamedTuple):
    name: str
    ready: int
    running: int
    retrying: int
    failed: int
    workers: int


Handler = Callable[[Job], object]
