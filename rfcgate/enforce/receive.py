"""A server's pre-receive hook: judges each branch that a push would move."""

import fnmatch
from collections.abc import Iterable, Iterator

from rfcgate.documents import layout
from rfcgate.enforce.verify import Verification, verify_branch, verify_history, verify_push
from rfcgate.errors import BadInput
from rfcgate.git import history
from rfcgate.rules.gate import Gate
from rfcgate.rules.protection import protected_paths
from rfcgate.rules.verdict import Problem

_BRANCHES = "refs/heads/"


def verify_updates(gate: Gate, lines: Iterable[str]) -> Iterator[tuple[str, Verification]]:
    """Each line is `OLD NEW REF`, as git writes it to the hook."""
    repository = gate.repository
    default_ref = repository.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    default_tip = repository.commit_id("HEAD")
    gated = repository.config("rfcgate.branch") or ["*"]
    for line in lines:
        if len(fields := line.rstrip("\n").split(" ")) != 3:
            raise BadInput(f"Expected `OLD NEW REF` on standard input, not {line!r}.")
        ref = fields[2]
        branch = ref.removeprefix(_BRANCHES)
        chosen = any(fnmatch.fnmatchcase(branch, pattern) for pattern in gated)
        if ref != default_ref and not (ref.startswith(_BRANCHES) and chosen):
            continue
        old, new = (
            repository.require_commit(id_) if id_.strip("0") else None for id_ in fields[:2]
        )
        if ref == default_ref or default_tip is None:
            yield branch, _update_target(gate, old, new)
        elif new:
            kept = old and repository.merge_base(old, new)
            yield branch, verify_branch(gate, default_tip, new, kept or None)


def _update_target(gate: Gate, old: str | None, new: str | None) -> Verification:
    if old is None:
        return verify_history(gate, new)
    if problems := _dropped_history(gate, old, new):
        return Verification(problems=problems)
    return verify_push(gate, old, new) if new else Verification()


def _dropped_history(gate: Gate, old: str, new: str | None) -> list[Problem]:
    """History is the gate's only record, so a forced push may not drop any of it."""
    if new and gate.repository.is_ancestor(old, new):
        return []
    ledger = gate.ledger_at(old)
    if not ledger.armed:
        return []
    graph = history.read_graph(gate.repository, old, *([f"^{new}"] if new else []))
    for commit in history.commits_up_to(gate.repository, graph, old):
        paths = protected_paths(gate.repository, ledger, commit)
        paths += [c.path for c in commit.changes if layout.rfc_number_of(c.path) is not None]
        if paths:
            text = f"This push would drop {commit.id[:12]}, which changed {paths[0]}."
            return [Problem(text, ["Add to history instead: git pull --rebase"])]
    return []
