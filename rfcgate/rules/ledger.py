"""What the gate knows at one point in history."""

import msgspec

from rfcgate.documents.policy import Policy
from rfcgate.rules.debt import Debt, Override, assess


class Ledger(msgspec.Struct):
    policy: Policy | None = None
    """The policy in force, which an unauthorised change to the file does not replace."""
    broken: str | None = None
    """Before arming only: why the policy file cannot be read."""
    closed: set[int] = set()
    overrides: list[Override] = []
    unsettled: list[Override] = []
    drafts: dict[int, list[str]] = {}
    """The changes that each unapproved retro-RFC names."""
    settled: dict[str, int] = {}
    """The approved retro-RFC of each change. Later expiry, closure or rotation cannot undo it."""
    trust_roots: dict[str, str] = {}
    """The commit at which each pinned policy took effect."""
    clock: float = 0
    """The latest commit date so far. Later commits are taken to land no earlier than this."""

    @property
    def gated(self) -> bool:
        return bool(self.policy or self.broken)

    @property
    def armed(self) -> bool:
        return bool(self.policy and self.policy.armed)

    def record(self, override: Override) -> None:
        self.overrides.append(override)
        if override.change not in self.settled:
            self.unsettled.append(override)

    def find(self, prefix: str) -> Override | None:
        # Only the first match, or a later commit could be made to share a short id.
        return next((o for o in self.overrides if o.commit.startswith(prefix)), None)

    def settle(self, number: int, changes: list[str]) -> None:
        for change in changes:
            self.settled.setdefault(change, number)
        self.unsettled = [o for o in self.unsettled if o.change not in self.settled]

    def debt(self, override: Override, now: float) -> Debt:
        if override.change in self.settled:
            return assess(override, self.settled[override.change], True, now)
        naming = (number for number, changes in self.drafts.items() if override.change in changes)
        return assess(override, min(naming, default=None), False, now)

    def debts(self, now: float) -> list[Debt]:
        return [self.debt(override, now) for override in self.overrides]

    def overdue(self, now: float) -> list[Debt]:
        debts = (self.debt(override, now) for override in self.unsettled)
        return [debt for debt in debts if debt.state == "overdue"]
