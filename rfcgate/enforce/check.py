"""Judges a commit that is about to be made in this checkout."""

import os
import re
from typing import NamedTuple

from rfcgate.documents.message import parse_claims
from rfcgate.documents.policy import Policy
from rfcgate.enforce.retry import commit_arguments
from rfcgate.git import history, operations
from rfcgate.git.branches import list_branches
from rfcgate.git.history import Commit
from rfcgate.rules.gate import Gate
from rfcgate.rules.landing import Landing
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.ledger_cache import cached_ledger
from rfcgate.rules.verdict import Problem, Verdict, commit_command, covering_rfc

_SHOWN = 5
_HOW_TO_MERGE = Problem(
    "Each such commit must cite an approved RFC. Abort the merge, and then either:",
    [
        "reword them: git rebase -i TARGET BRANCH",
        "or land them as one commit that cites it: git merge --squash BRANCH",
    ],
)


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
    return Proposal(repository.run("write-tree"), parents, message, _author_date(gate))


def _author_date(gate: Gate) -> float:
    """An amend or a copy keeps its original's date. Only `git commit` tells its hooks the date."""
    if told := re.match(r"@([0-9]+) ", os.environ.get("GIT_AUTHOR_DATE", "")):
        return int(told[1])
    original = operations.commit_being_copied(gate.repository)
    return history.node_of(gate.repository, original).authored if original else gate.now


def check_proposal(gate: Gate, proposal: Proposal) -> Verdict:
    repository = gate.repository
    tree, parents, message, authored = proposal
    ledger = cached_ledger(gate, next(iter(parents), None))
    landing = Landing(gate, ledger)
    merged = _enter_side_commits(gate, ledger, landing, parents)

    before = ledger.policy
    commit = history.proposed_commit(repository, tree, parents, message, (authored, gate.now))
    # A seat may rebase a person's work, but may not do a person's acts itself.
    by_seat = bool(gate.seat) and not _is_copy(gate, commit)
    verdict = landing.add(commit, by_seat=by_seat)
    source = operations.last_commit_to_copy(repository) if verdict.protected else None
    landing.finish(cached_ledger(gate, source) if source else None)

    if by_seat and len(parents) < 2 and _enrols_before_arming(before, ledger.policy):
        verdict.refuse(Problem("Only a person can enrol a key. Ask one to run: rfcgate enroll"))
    if refused := [side for side in merged if side.outcome == "refused"]:
        verdict.refuse(*map(_brings_in, refused[:_SHOWN]), _HOW_TO_MERGE)
    if original := _original_of_changed_copy(gate, verdict):
        verdict.notes.append(
            f"This copy's diff is not that of {original[:12]}, as after a conflict, so a retro-RFC "
            "or a signature for that commit does not cover it. It needs its own retro-RFC. Once "
            "it is committed, see: rfcgate log"
        )
    if verdict.outcome == "refused":
        _add_advice(gate, ledger, proposal, verdict)
    return verdict


def _enter_side_commits(
    gate: Gate, ledger: Ledger, landing: Landing, parents: list[str]
) -> list[Verdict]:
    """For a merge. Commits that are on the default branch have landed, and the rest land now."""
    repository, verdicts = gate.repository, []
    for index, side in enumerate(parents[1:], start=1):
        default = [b.commit for b in list_branches(repository) if b.is_default and not b.is_current]
        graph = history.read_graph(repository, side, "--not", *parents[:index])
        new = history.read_graph(repository, side, "--not", *parents[:index], *default)
        for commit in history.commits_up_to(repository, graph, side):
            if commit.id in new:
                verdicts.append(landing.add(commit))
            else:
                gate.enter(ledger, commit, min(commit.dates[1], gate.now))
    return verdicts


def _is_copy(gate: Gate, commit: Commit) -> bool:
    original = operations.commit_being_copied(gate.repository)
    if original is None:
        return False
    return parse_claims(history.message_of(gate.repository, original)) == parse_claims(
        commit.message
    )


def _original_of_changed_copy(gate: Gate, verdict: Verdict) -> str | None:
    """Settlement does not follow such a copy, since nobody has approved what it now does."""
    original = operations.commit_being_copied(gate.repository) if verdict.change else None
    override = cached_ledger(gate, original).find(original) if original else None
    return original if override and override.change != verdict.change else None


def _enrols_before_arming(before: Policy | None, after: Policy | None) -> bool:
    if after is None or (before and before.armed):
        return False
    keys = (signer.key for signers in after.roles.values() for signer in signers)
    return any(not (before and before.role_of(key)) for key in keys)


def _brings_in(side: Verdict) -> Problem:
    paths = ", ".join((side.uncovered or side.protected)[:_SHOWN])
    causes = " ".join(problem.text for problem in side.problems)
    return Problem(
        f"The merge lands {side.commit[:12]} {side.subject}, which changes {paths}. {causes}"
    )


def _add_advice(gate: Gate, ledger: Ledger, proposal: Proposal, verdict: Verdict) -> None:
    head = gate.repository.commit_id("HEAD")
    amend = head is not None and head not in proposal.parents
    verdict.retry = commit_arguments(gate.repository, proposal.tree, proposal.message, amend=amend)
    store = gate.store(proposal.tree)
    if verdict.uncovered and (number := covering_rfc(verdict.uncovered, ledger, store, gate.now)):
        text = f"RFC {number} is approved for these files. If it describes this change:"
        verdict.refuse(Problem(text, [commit_command(verdict, number)]))
