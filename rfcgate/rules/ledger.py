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
    """The commits that each unapproved retro-RFC names."""
    settled: dict[str, int] = {}
    """The approved retro-RFC of each commit. Later expiry, closure or rotation cannot undo it."""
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
        self.unsettled.append(override)

    def settle(self, number: int, named: list[str]) -> None:
        for prefix in named:
            # Only the first match, or a later commit could be made to share a short id.
            commit = next((o.commit for o in self.overrides if o.commit.startswith(prefix)), None)
            if commit:
                self.settled.setdefault(commit, number)
        self.unsettled = [o for o in self.unsettled if o.commit not in self.settled]

    def debt(self, override: Override, now: float) -> Debt:
        if override.commit in self.settled:
            return assess(override, self.settled[override.commit], True, now)
        naming = (n for n, named in self.drafts.items() if override.commit.startswith(tuple(named)))
        return assess(override, min(naming, default=None), False, now)

    def debts(self, now: float) -> list[Debt]:
        return [self.debt(override, now) for override in self.overrides]

    def overdue(self, now: float) -> list[Debt]:
        debts = (self.debt(override, now) for override in self.unsettled)
        return [debt for debt in debts if debt.state == "overdue"]
