"""The ledger and the policies of the checkout that a command runs in."""

from rfcgate.documents import layout
from rfcgate.documents.policy import Policy
from rfcgate.errors import BadInput
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.ledger_cache import cached_ledger


def head_ledger(gate: Gate) -> Ledger:
    return cached_ledger(gate, gate.repository.commit_id("HEAD"))


def working_policy(gate: Gate) -> Policy:
    if policy := gate.store(None).policy():
        return policy
    raise BadInput(f"There is no {layout.POLICY}. Run: rfcgate init --protect PATTERN")


def signing_policy(gate: Gate, ledger: Ledger) -> Policy:
    """The policy whose keys count: the one in force, or until arming the one being written."""
    return ledger.policy if ledger.policy and ledger.armed else working_policy(gate)
