"""A signer's decision on an RFC: the files that record it, and where they go."""

from typing import NamedTuple

from rfcgate.authoring import delivery
from rfcgate.authoring.files import Files, write_files
from rfcgate.authoring.review import Draft
from rfcgate.documents import layout, signatures
from rfcgate.documents.keys import OwnKey
from rfcgate.errors import BadInput, GateError
from rfcgate.rules.gate import Gate


class Decision(NamedTuple):
    role: str
    approves: bool
    files: Files
    proposed_policy: bytes | None = None


class Outcome(NamedTuple):
    missing: list[str]
    """The roles that have still to sign."""
    changed_policy: bool
    committed_to: str | None
    """The branch, or None if the files were only written in the working tree."""


def approval(draft: Draft, key: OwnKey, proposed_policy: bytes | None, *, agent: bool) -> Decision:
    number, role = draft.rfc.number, key.role
    statement = signatures.statement(draft.policy.project, draft.rfc, role)
    files = {
        layout.signature_path(number, role): key.sign(draft.policy, statement, agent=agent),
        layout.decline_path(number, role): None,
    }
    return Decision(role, True, files, proposed_policy)


def decline(draft: Draft, key: OwnKey, reason: str, *, agent: bool) -> Decision:
    number, role = draft.rfc.number, key.role
    if not (reason := " ".join(reason.split())):
        raise BadInput("Give a reason, so that the RFC's author knows what to change.")
    if role in draft.copy.store.approval(draft.rfc, draft.policy).signed:
        raise GateError(
            f"{role} has signed RFC {number}, and a signature cannot be taken back. To end the "
            f"RFC: rfcgate close {number}"
        )
    statement = signatures.decline_statement(draft.policy.project, draft.rfc, role, reason)
    signature = key.sign(draft.policy, statement, agent=agent)
    text = f"{reason}\n".encode(errors="replace") + signature
    return Decision(role, False, {layout.decline_path(number, role): text})


def record(gate: Gate, draft: Draft, decision: Decision, *, push: bool) -> Outcome:
    rfc, (number, path, store, branch) = draft.rfc, draft.copy
    unsigned = store.approval(rfc, draft.policy).missing
    missing = [role for role in unsigned if not (decision.approves and role == decision.role)]
    files = dict(decision.files)
    message = f"{'Approve' if decision.approves else 'Decline'} RFC {number} as {decision.role}"
    # The last signature on a change of policy brings the new policy with it.
    changes_policy = bool(decision.proposed_policy and not missing and gate.now < rfc.expires)
    if changes_policy:
        files[layout.POLICY] = decision.proposed_policy
        message += f"\n\nRFC: {number}"
    if branch is None and not push:
        write_files(gate.repository.top, files)
        return Outcome(missing, changes_policy, None)
    if branch is None:
        uncommitted = {name: store.read(name) for name in store.files_of(number)}
        files = {**uncommitted, path: draft.data, **files}
    committed_to = delivery.deliver(gate.repository, branch, files, message, push=push)
    return Outcome(missing, changes_policy, committed_to)
