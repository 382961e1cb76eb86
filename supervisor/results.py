"""What a check reports."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct

# "skipped" means that the check could not tell, for a harmless reason such as a sleeping host.
Status = Literal["ok", "failing", "unknown", "skipped"]

SWEEP = "sweep"

# The keys of incidents that explain others, or that are treated specially.
DATABASE = "database"
TRIGGER = "trigger"
ALTERED = "altered"
SENDING = "sending"
BLIND = "checks"
GITHUB = "github"
OPERATOR = "operator"
HOTFIX = "hotfix:"  # followed by the commit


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
    fix: str = ""
    # Among problems with one key, the lowest rank is nearest the cause and names the incident.
    rank: int = 0
    # The keys of incidents that would explain this one.
    hidden_by: tuple[str, ...] = ()
    # How long it may take to clear after such an incident, or a silence, has ended.
    lingers: timedelta = timedelta(0)
    # Whether the bus itself is failing at its work, unlike a stuck seat or a late beacon.
    is_outage: bool = False


class Result(Struct, frozen=True):
    status: Status
    note: str = ""
    problems: tuple[Problem, ...] = ()
    latency_ms: float | None = None

    @classmethod
    def of(cls, *problems: Problem, note: str = "") -> Result:
        """The result of a check that saw everything it looks for."""
        if not problems:
            return cls("ok", note)
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        return cls("failing", problems[0].title + more, problems)
