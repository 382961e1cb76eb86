"""Checks that the gate really guards this clone, and says how to fix what does not."""

import shutil
from collections.abc import Iterator

import msgspec

from rfcgate.documents import layout, patterns
from rfcgate.documents.pre_commit_config import STAGES, gate_entry
from rfcgate.enforce.install import hook_script, runs_pre_commit
from rfcgate.errors import BadInput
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
        yield Finding("policy", True, _describe_protection(gate, written.protect))

    empty = [role for role, signers in written.roles.items() if not signers]
    if ledger.armed:
        yield Finding("armed", True, "every role has a key")
    elif empty:
        detail = f"not armed: no key for {' or '.join(empty)}"
        yield Finding("armed", False, detail, f"rfcgate enroll {empty[0]} --name NAME")
    else:
        mend = f'git add {layout.FOLDER} && git commit -m "Arm the RFC gate"'
        yield Finding("armed", False, "not armed until the policy is committed", mend)


def _describe_protection(gate: Gate, protect: list[str]) -> str:
    """Marks each pattern that matches no file: it is mistyped, or its files are yet to come."""
    files = gate.repository.run("ls-files", "-z").split("\0")

    def idle(pattern: str) -> bool:
        return not any(patterns.matches([pattern.removeprefix("!")], file) for file in files)

    described = (pattern + " (matches no file)" * idle(pattern) for pattern in protect)
    return f"protects {', '.join(described) or 'only itself'}"


def _hooks(gate: Gate) -> Finding:
    repository = gate.repository
    configured = gate_entry(gate.store(None).read(layout.HOOK_CONFIG)) or ""
    for stage in STAGES:
        script = hook_script(repository, stage)
        called_directly = script.is_file() and b"rfcgate check" in script.read_bytes()
        hook_id = "'rfcgate'" if stage == "commit-msg" else "'rfcgate-early'"
        if not (called_directly or (hook_id in configured and runs_pre_commit(repository, stage))):
            return Finding("hooks", False, f"the gate does not run at {stage}", "rfcgate install")
    return Finding("hooks", True, f"the gate runs at {' and '.join(STAGES)}")


def _debt(gate: Gate, ledger: Ledger) -> Iterator[Finding]:
    if not ledger.unsettled:
        yield Finding("debt", True, "no retro-RFC is owed")
    for override in ledger.unsettled:
        debt = ledger.debt(override, gate.now)
        assert debt.deadline
        detail = f"{debt.kind} {debt.commit[:12]} is {debt.state}, due {format_time(debt.deadline)}"
        yield Finding("debt", not debt.fails_audit, detail, debt.mend)
