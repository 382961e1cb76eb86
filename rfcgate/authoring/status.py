"""The state of each RFC in the working tree, computed from its signatures and from history."""

from datetime import datetime
from typing import Literal

import msgspec

from rfcgate.documents import layout
from rfcgate.documents.policy import Policy
from rfcgate.errors import BadInput
from rfcgate.rules.checkout import head_ledger, signing_policy, working_policy
from rfcgate.rules.debt import moment
from rfcgate.rules.gate import Gate

RfcState = Literal["draft", "pending", "approved", "expired", "closed", "broken"]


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


def read_status(gate: Gate) -> Status:
    ledger = head_ledger(gate)
    policy = signing_policy(gate, ledger)
    proposed = error = None
    try:
        if (written := working_policy(gate)) != policy:
            proposed = written.digest
    except BadInput as failure:
        error = str(failure)
    store = gate.store(None)
    closed = ledger.closed | set(map(layout.closure_number, store.paths(layout.CLOSED)))
    numbered = [
        (n, path) for path in store.paths() if (n := layout.document_number(path)) is not None
    ]
    rfcs = [_rfc_status(gate, policy, n, path, n in closed) for n, path in sorted(numbered)]
    return Status(
        ledger.armed, policy.project, policy.protect, policy.digest, proposed, error, rfcs
    )


def _rfc_status(gate: Gate, policy: Policy, number: int, path: str, closed: bool) -> RfcStatus:
    store = gate.store(None)
    try:
        rfc, signed, missing, void = store.approval(store.rfc(path), policy)
    except BadInput as error:
        return RfcStatus(number, path, "closed" if closed else "broken", error=str(error))
    state: RfcState
    if closed:
        state = "closed"
    elif gate.now >= rfc.expires:
        state = "expired"
    elif missing:
        state = "pending" if signed else "draft"
    else:
        state = "approved"
    names = {role: signer.name for role, signer in signed.items()}
    expires = moment(rfc.expires)
    return RfcStatus(
        number, path, state, rfc.title, rfc.scope, rfc.retro, expires, names, missing, void
    )
