"""Judges a commit that is about to be made in this checkout."""

import os
import re
from typing import NamedTuple

from rfcgate.git import history, operations
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger_cache import cached_ledger
from rfcgate.rules.verdict import Problem, Verdict, blocked_by, commit_command, covering_rfc


class Proposal(NamedTuple):
    """A commit that is about to be made."""

    tree: str
    parents: list[str]
    """The mainline parent comes first."""
    message: str
    authored: float


def staged_proposal(gate: Gate, message: str) -> Proposal:
    repository = gate.repository
    parents = [head] if (head := repository.commit_id("HEAD")) else []
    parents += operations.merge_heads(repository)
    parents = history.mainline_first(parents, message.partition("\n")[0])
    # Git tells its hooks the author date, which an amend or a cherry-pick carries over.
    told = re.match(r"@([0-9]+) ", os.environ.get("GIT_AUTHOR_DATE", ""))
    authored = int(told[1]) if told else gate.now
    return Proposal(repository.run("write-tree"), parents, message, authored)


def check_proposal(gate: Gate, proposal: Proposal) -> Verdict:
    repository = gate.repository
    tree, parents, message, authored = proposal
    ledger = cached_ledger(gate, next(iter(parents), None))
    for index, side in enumerate(parents[1:], start=1):
        graph = history.read_graph(repository, side, "--not", *parents[:index])
        for _ in gate.replay(ledger, graph, side):
            pass

    dates = (authored, gate.now)
    commit = history.proposed_commit(repository, tree, parents, message, dates)
    verdict = gate.enter(ledger, commit, gate.now)
    if verdict.outcome == "approved" and (overdue := ledger.overdue(gate.now)):
        verdict.refuse(*map(blocked_by, overdue))
    wanting = verdict.uncovered if verdict.outcome == "refused" else []
    if wanting and (number := covering_rfc(wanting, ledger, gate.store(tree), gate.now)):
        text = f"RFC {number} is approved for these files. If it describes this change:"
        verdict.refuse(Problem(text, [commit_command(verdict, number)]))
    return verdict
