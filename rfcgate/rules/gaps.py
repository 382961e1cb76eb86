"""Ways in which the gate could come to protect less than people think it does."""

import contextlib
from collections.abc import Iterator, Sequence

from rfcgate.documents import layout, mistakes, patterns
from rfcgate.documents.policy import Policy, parse_policy
from rfcgate.documents.rfc_store import RfcStore
from rfcgate.errors import BadInput
from rfcgate.git.history import Commit
from rfcgate.git.merging import former_names
from rfcgate.git.repository import Repository

_SHOWN = 5


def new_policy_mistakes(repository: Repository, commit: Commit) -> list[str]:
    """Those that the commit adds. An old one must not stop an enrolment."""

    def found(tree: str) -> list[str]:
        with contextlib.suppress(BadInput):
            if (data := repository.read(tree, layout.POLICY)) and parse_policy(data):
                return mistakes.in_policy(data)
        return []

    inherited = [mistake for parent in commit.parents for mistake in found(parent)]
    return [mistake for mistake in found(commit.tree) if mistake not in inherited]


def lost_protection(repository: Repository, commit: Commit, policy: Policy) -> Iterator[str]:
    """For a commit that deletes protected files or changes the policy."""
    if commit.parents:
        yield from moves_out(repository, policy, commit.parents[0], commit.tree)
    yield from idle_patterns(policy, repository.files(commit.tree))


def moves_out(repository: Repository, policy: Policy, old: str, new: str | None) -> Iterator[str]:
    renames = former_names(repository, old, new).items()
    moved = [f"{a} to {b}" for b, a in renames if policy.protects(a) and not policy.protects(b)]
    if moved:
        yield f"This moves files out of protection: {some(moved)}."


def idle_patterns(policy: Policy, files: Sequence[str]) -> Iterator[str]:
    for pattern in patterns.unmatched(policy.protect, files):
        yield f"The policy's pattern {pattern} matches no file, so it protects nothing."


def rfc_faults(store: RfcStore, path: str) -> list[str]:
    """What will stop this RFC from being signed."""
    try:
        number = store.rfc(path).number
    except BadInput as error:
        return [str(error)]
    faults = mistakes.in_rfc(path, store.read(path) or b"")
    if others := [other for other in store.documents(number) if other != path]:
        faults.append(f"{path} has the number of {others[0]}. Run: rfcgate renumber {path}")
    return faults


def some(items: Sequence[str]) -> str:
    more = len(items) - _SHOWN
    return ", ".join(items[:_SHOWN]) + (f" and {more} more" if more > 0 else "")
