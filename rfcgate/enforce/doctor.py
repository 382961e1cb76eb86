"""Checks that the gate really guards this clone, and says how to fix what does not."""

import shutil
from collections.abc import Iterator

import msgspec

from rfcgate.documents import layout, mistakes
from rfcgate.documents.policy import Policy
from rfcgate.enforce.probe import hook_fault
from rfcgate.errors import BadInput
from rfcgate.rules import gaps
from rfcgate.rules.checkout import head_ledger, working_policy
from rfcgate.rules.debt import format_time
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger import Ledger


class Finding(msgspec.Struct, frozen=True):
    name: str
    ok: bool
    detail: str
    mend: str | None = None
    """The command to run, when it is not ok."""


def examine(gate: Gate) -> list[Finding]:
    programs = _programs(gate)
    if not programs.ok:
        return [programs]
    if gate.repository.shallow:
        return [
            programs,
            Finding("history", False, "the clone is shallow", "git fetch --unshallow"),
        ]
    ledger = head_ledger(gate)
    return [programs, *_policy(gate, ledger), _hooks(gate), *_debt(gate, ledger)]


def _programs(gate: Gate) -> Finding:
    version = gate.repository.git_version
    if version < (2, 38):
        return Finding("programs", False, "git is older than 2.38", "install a newer git")
    if not shutil.which("ssh-keygen"):
        return Finding("programs", False, "ssh-keygen is not on PATH", "install OpenSSH")
    return Finding("programs", True, f"git {'.'.join(map(str, version))} and ssh-keygen")


def _policy(gate: Gate, ledger: Ledger) -> Iterator[Finding]:
    history = f"git log -p -- {layout.POLICY}"
    try:
        written = working_policy(gate)
    except BadInput as error:
        present = ledger.gated or (gate.repository.top / layout.POLICY).exists()
        mend = f"$EDITOR {layout.POLICY}" if present else "rfcgate init --protect PATTERN"
        yield Finding("policy", False, str(error), mend)
        return
    if ledger.armed and written != ledger.policy:
        detail = f"{layout.POLICY} is not the policy in force; pin it, or restore it ({history})"
        yield Finding("policy", False, detail, 'rfcgate new "Change the policy" --policy')
    else:
        yield Finding("policy", True, f"protects {', '.join(written.protect) or 'only itself'}")
    yield from _patterns(gate, written)

    empty = [role for role, signers in written.roles.items() if not signers]
    if ledger.armed:
        yield Finding("armed", True, "every role has a key")
    elif empty:
        detail = f"not armed: no key for {' or '.join(empty)}"
        yield Finding("armed", False, detail, f"rfcgate enroll {empty[0]} --name NAME")
    else:
        mend = f'git add {layout.FOLDER} && git commit -m "Arm the RFC gate"'
        yield Finding("armed", False, "not armed until the policy is committed", mend)


def _patterns(gate: Gate, written: Policy) -> Iterator[Finding]:
    faults = mistakes.in_policy(gate.store(None).read(layout.POLICY) or b"")
    faults = faults or [*gaps.idle_patterns(written, gate.repository.files(None))]
    if not written.protect:
        faults.append("The policy protects no path.")
    for fault in faults:
        yield Finding("patterns", False, fault, f"$EDITOR {layout.POLICY}")


def _hooks(gate: Gate) -> Finding:
    if fault := hook_fault(gate.repository):
        return Finding("hooks", False, fault, "rfcgate install")
    return Finding("hooks", True, "the gate runs on each commit")


def _debt(gate: Gate, ledger: Ledger) -> Iterator[Finding]:
    if not ledger.unsettled:
        yield Finding("debt", True, "no retro-RFC is owed")
    for override in ledger.unsettled:
        debt = ledger.debt(override, gate.now)
        assert debt.deadline
        detail = f"{debt.kind} {debt.commit[:12]} is {debt.state}, due {format_time(debt.deadline)}"
        yield Finding("debt", not debt.fails_audit, detail, debt.mend)
