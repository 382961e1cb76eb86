"""Protected changes that no RFC covers: what identifies one, and who has signed it."""

from rfcgate.documents import signatures
from rfcgate.documents.policy import Policy, Signer
from rfcgate.documents.rfc import Rfc
from rfcgate.git import history
from rfcgate.git.history import Commit
from rfcgate.git.patches import patch_digest
from rfcgate.git.repository import Repository
from rfcgate.rules.ledger import Ledger

_SIGNATURES_TRIED = 5


def change_id(repository: Repository, ledger: Ledger, commit: Commit, files: list[str]) -> str:
    """The same for a copy of the commit. Making the same edit again later is another change."""
    digest = patch_digest(repository, commit.parents, commit.tree, files)
    earlier = sum(
        any(repository.is_ancestor(override.commit, parent) for parent in commit.parents)
        for override in ledger.overrides
        if override.change.startswith(digest)
    )
    return f"{digest}-{earlier + 1}" if earlier else digest


def changes_named_by(repository: Repository, ledger: Ledger, rfc: Rfc) -> list[str]:
    changes = [*rfc.retro_changes]
    for prefix in rfc.retro:
        if override := ledger.find(prefix):
            changes.append(override.change)
        elif not rfc.retro_changes and (original := repository.commit_id(prefix)):
            # It names a commit on another branch, so look for a copy on this one.
            parents = history.node_of(repository, original).parents
            changes += [
                copy.change
                for copy in ledger.unsettled
                if copy.change == patch_digest(repository, parents, original, copy.files)
            ]
    return changes


def hotfix_signer(
    repository: Repository, policy: Policy, change: str, lines: list[str]
) -> Signer | None:
    statement = signatures.hotfix_statement(policy.project, change)
    for line in lines[:_SIGNATURES_TRIED]:
        signed = dict.fromkeys(policy.roles, (statement, signatures.from_line(line)))
        if signers := signatures.verify(policy, signed, repository.scratch):
            return next(iter(signers.values()))
    return None
