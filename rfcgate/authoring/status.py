"""The state of each RFC in this clone, computed from its signatures and from history."""

import re
from datetime import datetime
from typing import Literal

import msgspec

from rfcgate.authoring.catalogue import Catalogue, Copy, is_closed
from rfcgate.documents import layout, mistakes
from rfcgate.documents.policy import fingerprint
from rfcgate.errors import BadInput
from rfcgate.rules import gaps
from rfcgate.rules.checkout import head_ledger, signing_policy, working_policy
from rfcgate.rules.debt import moment
from rfcgate.rules.gate import Gate

_NUMBER_FIRST = re.compile(r"rfcs/(?:rfc\W?)?[0-9]", re.I)

RfcState = Literal["draft", "pending", "declined", "approved", "expired", "closed", "broken"]


class RfcStatus(msgspec.Struct):
    number: int
    path: str
    state: RfcState
    title: str = ""
    scope: list[str] = []
    retro: list[str] = []
    expires: datetime | None = None
    signed: dict[str, str] = {}
    missing: list[str] = []
    void: list[str] = []
    error: str | None = None
    declined: dict[str, str] = {}
    """Who declined it and why, by role."""
    branch: str | None = None
    """The branch that this describes, if not the working tree."""
    seat: str | None = None
    """The seat that wrote it, as its front matter says."""
    warnings: list[str] = []

    @property
    def waiting(self) -> bool:
        """Whether it needs a signer's decision."""
        return self.state in ("draft", "pending")


class Enrolled(msgspec.Struct):
    role: str
    name: str
    fingerprint: str


class Status(msgspec.Struct):
    armed: bool
    project: str
    protect: list[str]
    policy: str
    """The digest of the policy in force."""
    proposed_policy: str | None
    """The digest of the working tree's policy, if that is another."""
    policy_error: str | None
    rfcs: list[RfcStatus]
    roles: list[str]
    enrolled: list[Enrolled]
    warnings: list[str]


def read_status(gate: Gate) -> Status:
    ledger, store = head_ledger(gate), gate.store(None)
    policy = signing_policy(gate, ledger)
    proposed = error = None
    warnings = []
    try:
        if (written := working_policy(gate)) != policy:
            proposed = written.digest
        warnings += mistakes.in_policy(store.read(layout.POLICY) or b"")
    except BadInput as failure:
        error = str(failure)
    warnings += gaps.idle_patterns(policy, gate.repository.files(None))
    warnings += [
        f"{path} is not read as an RFC. Name it like {layout.FOLDER}/0007-title.md."
        for path in store.paths()
        if _NUMBER_FIRST.match(path) and layout.document_number(path) is None
    ]
    enrolled = [
        Enrolled(role, signer.name, fingerprint(signer.key))
        for role, signers in policy.roles.items()
        for signer in signers
    ]
    return Status(
        armed=ledger.armed,
        project=policy.project,
        protect=policy.protect,
        policy=policy.digest,
        proposed_policy=proposed,
        policy_error=error,
        rfcs=list_rfcs(gate),
        roles=list(policy.roles),
        enrolled=enrolled,
        warnings=warnings,
    )


def list_rfcs(gate: Gate) -> list[RfcStatus]:
    catalogue, found = Catalogue(gate), []
    for path in catalogue.numbers:
        here = catalogue.in_working_tree(path)
        status = _rfc_status(gate, catalogue, here) if here else None
        if status is None or status.waiting:
            there = catalogue.on_a_branch(path)
            other = _rfc_status(gate, catalogue, there) if there else None
            # A branch may have gained a decision, which counts unless the text was edited here.
            if status is None or (
                other and _decisions(other) > _decisions(status) and catalogue.is_committed(path)
            ):
                status = other
        assert status
        if status.state not in ("closed", "expired") and catalogue.rivals(path):
            status.warnings.append(catalogue.describe_clash(path))
        found.append(status)
    return sorted(found, key=lambda status: (status.number, status.path))


def _decisions(status: RfcStatus) -> int:
    return len(status.signed) + len(status.declined)


def _rfc_status(gate: Gate, catalogue: Catalogue, copy: Copy) -> RfcStatus:
    number, path, store, branch = copy
    ledger = catalogue.ledger_for(copy)
    closed = is_closed(copy, ledger)
    status = RfcStatus(number, path, "closed", branch=str(branch) if branch else None)
    try:
        policy = signing_policy(gate, ledger)
        approval = store.approval(store.rfc(path), policy)
    except BadInput as error:
        status.state, status.error = "closed" if closed else "broken", str(error)
        return status
    rfc, data = approval.rfc, store.read(path) or b""
    status.title, status.scope, status.retro = rfc.title, rfc.scope, rfc.retro
    status.expires, status.missing, status.void = (
        moment(rfc.expires),
        approval.missing,
        approval.void,
    )
    status.signed = {role: signer.name for role, signer in approval.signed.items()}
    status.declined = store.declines(approval, policy)
    seat = mistakes.written_fields(path, data).get("seat")
    status.seat = seat if isinstance(seat, str) else None
    if closed:
        return status
    if gate.now >= rfc.expires:
        status.state = "expired"
        return status
    status.warnings = mistakes.in_rfc(path, data)
    if status.declined:
        status.state = "declined"
    elif status.missing:
        status.state = "pending" if status.signed else "draft"
    else:
        status.state = "approved"
    return status
