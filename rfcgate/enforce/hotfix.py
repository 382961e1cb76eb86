"""`rfcgate hotfix`: commits a hotfix with one enrolled person's signature in its message."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rfcgate.documents import keys, signatures
from rfcgate.documents.message import SIGNATURE_LABEL, is_placeholder, parse_claims, without_hotfix
from rfcgate.enforce.check import Proposal, check_proposal, staged_proposal
from rfcgate.errors import BadInput, GateError
from rfcgate.git import history
from rfcgate.git.repository import Repository
from rfcgate.rules.checkout import head_ledger, signing_policy
from rfcgate.rules.gate import Gate
from rfcgate.rules.verdict import Verdict


class Selection(NamedTuple):
    """What to commit, as `git commit` takes it."""

    everything: bool
    paths: Sequence[str]
    amend: bool


def propose(
    gate: Gate, reason: str | None, message: str, selection: Selection
) -> tuple[Proposal, Verdict]:
    """The unsigned commit, and the verdict that names its change."""
    gate.require_person("do this")
    repository = gate.repository
    if selection.amend:
        message = message or history.message_of(repository, repository.require_commit("HEAD"))
    reason = " ".join((reason or parse_claims(message).hotfix or "").split())
    if is_placeholder(reason):
        raise BadInput('Say what is down, as in: rfcgate hotfix "no seat has woken since 02:10"')
    message = f"{without_hotfix(message) or reason}\n\nHotfix: {reason}"
    proposal = staged_proposal(gate, message)._replace(tree=_tree(repository, selection))
    if selection.amend:
        proposal = proposal._replace(parents=history.node_of(repository, "HEAD").parents)
    verdict = check_proposal(gate, proposal)
    if verdict.change is None:
        raise GateError(
            "There is nothing to sign: the gate would not stop this commit. Stage the fix or "
            "add -a, or use --amend for the last commit."
        )
    return proposal, verdict


def sign(gate: Gate, proposal: Proposal, change: str, key: Path | None, *, agent: bool) -> Proposal:
    policy = signing_policy(gate, head_ledger(gate))
    statement = signatures.hotfix_statement(policy.project, change)
    line = signatures.as_line(keys.own_key(policy, key).sign(policy, statement, agent=agent))
    return proposal._replace(message=f"{proposal.message}\n{SIGNATURE_LABEL}: {line}\n")


def commit(message: str, selection: Selection) -> bool:
    """Through `git commit`, so that the user's settings and hooks apply."""
    options = ["--all"] * selection.everything + ["--amend"] * selection.amend
    command = [
        "git",
        "commit",
        "--cleanup=whitespace",
        "--file=-",
        *options,
        "--",
        *selection.paths,
    ]
    return subprocess.run(command, input=message.encode(errors="replace")).returncode == 0


def _tree(repository: Repository, selection: Selection) -> str:
    """Built in a copy of the index, so that nothing is staged if the signing fails."""
    with tempfile.TemporaryDirectory(prefix="rfcgate-") as folder:
        copy = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        if selection.paths:
            repository.run("read-tree", "HEAD", env=copy)
            here = Path.cwd()
            paths = [p if p.startswith(":") else str(here / p) for p in selection.paths]
            repository.run("add", "--", *paths, env=copy)
        else:
            shutil.copy2(repository.git_dir / "index", folder)
        if selection.everything:
            repository.run("add", "--update", env=copy)
        return repository.run("write-tree", env=copy)
