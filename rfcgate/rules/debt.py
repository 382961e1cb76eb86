"""Debt: a protected change that landed without authority, and the retro-RFC that it is owed."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

HOUR = 3600
DRAFT_WITHIN = 24 * HOUR
APPROVE_WITHIN = 7 * 24 * HOUR
CLOCK_SKEW = 300
_LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

DebtState = Literal["open", "drafted", "overdue", "settled"]


class Override(msgspec.Struct, frozen=True):
    """A protected change that no RFC covered. `Debt` adds its state at a given time."""

    commit: str
    who: str
    dates: tuple[float, float]
    subject: str
    reason: str | None
    files: list[str]
    cause: str
    change: str
    """Identifies the edit to `files`, so that every copy of the commit is settled with it."""


class Debt(msgspec.Struct, frozen=True):
    """One hotfix, or one protected change that landed with no authority at all."""

    commit: str
    kind: Literal["hotfix", "unauthorised"]
    who: str
    when: datetime
    subject: str
    why: str
    """The hotfix's stated reason, or else why the gate would have refused the commit."""
    files: list[str]
    retro_due: datetime
    approval_due: datetime
    deadline: datetime | None
    """Whichever of the two applies now, or None once it is settled."""
    retro_rfc: int | None
    state: DebtState
    mend: str | None
    """The next command to run."""
    change: str
    """The same for every copy of the commit, as after a rebase or a cherry-pick."""

    @property
    def fails_audit(self) -> bool:
        """A hotfix fails once it is overdue. An undeclared change fails at once."""
        return self.state == "overdue" or (self.kind == "unauthorised" and self.state != "settled")


def assess(override: Override, retro_rfc: int | None, approved: bool, now: float) -> Debt:
    start = min(override.dates)
    deadline = start + (DRAFT_WITHIN if retro_rfc is None else APPROVE_WITHIN)
    state: DebtState = "open" if retro_rfc is None else "drafted"
    mend = f'rfcgate new "Retro for {override.commit[:12]}" --retro {override.commit[:12]}'
    if retro_rfc is not None:
        mend = f"rfcgate approve {retro_rfc}"
    if approved:
        state = "settled"
    elif now >= deadline or max(override.dates) > now + CLOCK_SKEW:
        state = "overdue"
    return Debt(
        commit=override.commit,
        kind="hotfix" if override.reason else "unauthorised",
        who=override.who,
        when=moment(start),
        subject=override.subject,
        why=override.reason or override.cause,
        files=override.files,
        retro_due=moment(start + DRAFT_WITHIN),
        approval_due=moment(start + APPROVE_WITHIN),
        deadline=None if approved else moment(deadline),
        retro_rfc=retro_rfc,
        state=state,
        mend=None if approved else mend,
        change=override.change,
    )


def moment(seconds: float) -> datetime:
    # A commit may carry any date at all, and datetime stops at the year 9999.
    return datetime.fromtimestamp(int(max(0, min(seconds, _LAST_DATE))), UTC)


def format_time(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"
