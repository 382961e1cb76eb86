"""What a check reports."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

# "skipped" is an unknown with a good excuse, such as a host that is asleep.
Status = Literal["ok", "failing", "unknown", "skipped"]

# The keys of incidents that explain others, or that are treated specially.
DATABASE = "database"
TRIGGER = "trigger"
SENDING = "sending"
BLIND = "checks"
GITHUB = "github"
OPERATOR = "operator"


def waking(host: str) -> str:
    """The key shared by every reason why mail wakes nobody on a host."""
    return f"waking:{host}"


def reclaiming(host: str) -> str:
    return f"reclaim:{host}"


def utc_now() -> datetime:
    return datetime.now(UTC)


class Problem(Struct, frozen=True):
    """Something that is wrong. Problems with the same key are one incident."""

    key: str
    title: str
    detail: str = ""
    mend: str = ""
    # Among problems with one key, the lowest rank is nearest the cause and names the incident.
    rank: int = 0
    # The keys of incidents that would explain this one.
    hidden_by: tuple[str, ...] = ()
    # How long this can outlast such an incident or a silence, as a stale heartbeat does.
    lingers: timedelta = timedelta(0)


class Result(Struct, frozen=True):
    status: Status
    note: str = ""
    problems: tuple[Problem, ...] = ()
    latency_ms: float | None = None

    @classmethod
    def of(cls, *problems: Problem, note: str = "") -> "Result":
        """The result of a check that saw everything it looks for."""
        if not problems:
            return cls("ok", note)
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        return cls("failing", problems[0].title + more, problems)
