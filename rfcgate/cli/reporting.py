"""Subcommands that report on RFCs, history and the set-up."""

from collections.abc import Iterator

import click

from rfcgate.cli.terminal import (
    example,
    finish,
    json_option,
    open_gate,
    say,
    say_json,
    trust_root_option,
)
lazy from rfcgate.authoring.status import RfcStatus, read_status
lazy from rfcgate.cli import explanations
lazy from rfcgate.documents import layout
lazy from rfcgate.enforce.doctor import examine
lazy from rfcgate.enforce.install import displacement
lazy from rfcgate.errors import BadInput
lazy from rfcgate.rules.debt import Debt, format_time
lazy from rfcgate.rules.ledger import Ledger

_revision_argument = click.argument("revision", default="HEAD")


@click.command(epilog=example("rfcgate status"))
@json_option
def status(as_json: bool) -> None:
    """Show who is enrolled, and the state of each RFC on any branch."""
    gate = open_gate()
    found = read_status(gate)
    if displaced := displacement(gate.repository):
        found.warnings.append(f"In this clone, {displaced}. Run: rfcgate install")
    if as_json:
        say_json(found)
        return
    say([f"{found.project}: {'armed' if found.armed else 'not armed'}, {found.policy}"])
    say([f"Protects {', '.join(found.protect) or 'only itself'}"])
    for role in found.roles:
        keys = [f"{key.name} {key.fingerprint}" for key in found.enrolled if key.role == role]
        say(f"  {role:<15} {key}" for key in keys or ["nobody is enrolled"])
    say(f"Note: {warning}" for warning in found.warnings)
    if other := found.proposed_policy or found.policy_error:
        say([f"{layout.POLICY} is not the policy in force: {other}"])
    say([""] if found.rfcs else ["", 'No RFCs yet. Start one: rfcgate new "Title" --scope PATTERN'])
    for rfc in found.rfcs:
        say(_describe_rfc(rfc))


@click.command(epilog=example("rfcgate audit origin/main"))
@_revision_argument
@trust_root_option
@json_option
def audit(revision: str, trust_roots: tuple[str, ...], as_json: bool) -> None:
    """Find unauthorised changes and overdue debt in history."""
    ledger, debts = _replay(revision, trust_roots)
    if ledger.broken:
        raise BadInput(ledger.broken)
    owed = [debt for debt in debts if debt.state != "settled"]
    failing = sum(debt.fails_audit for debt in owed)
    if as_json:
        roots = ledger.trust_roots
        say_json({"ok": not failing, "armed": ledger.armed, "debt": owed, "trust_roots": roots})
        finish(not failing)
    say([] if ledger.armed else [explanations.NOT_ARMED])
    for digest, commit in ledger.trust_roots.items():
        say([f"Trust root: {commit[:12]} set the policy with no RFC, by the admin's pin {digest}"])
    for debt in owed:
        say(explanations.describe_debt(debt))
    counts = f"{len(owed)} owed a retro-RFC, {len(debts) - len(owed)} settled"
    say([f"FAIL: {failing} unauthorised or overdue; {counts}" if failing else f"Passed: {counts}"])
    finish(not failing)


@click.command(epilog=example("rfcgate log origin/main --json"))
@_revision_argument
@trust_root_option
@json_option
def log(revision: str, trust_roots: tuple[str, ...], as_json: bool) -> None:
    """List every hotfix and unauthorised change, newest first."""
    debts = _replay(revision, trust_roots)[1][::-1]
    if as_json:
        say_json(debts)
        return
    say([] if debts else ["No hotfixes and no unauthorised changes."])
    for debt in debts:
        say(explanations.describe_debt(debt))


@click.command(epilog=example("rfcgate doctor"))
@json_option
def doctor(as_json: bool) -> None:
    """Check that the gate is armed and guards this clone."""
    findings = examine(open_gate())
    if as_json:
        say_json(findings)
    for finding in [] if as_json else findings:
        say([f"{'ok' if finding.ok else 'FAIL':<5} {finding.name:<9} {finding.detail}"])
        say([f"{'':<15} Run: {finding.mend}"] if finding.mend else [])
    finish(all(finding.ok for finding in findings))


def _replay(revision: str, trust_roots: tuple[str, ...]) -> tuple[Ledger, list[Debt]]:
    gate = open_gate(trust_roots)
    ledger = gate.ledger_at(gate.repository.tip(revision))
    return ledger, ledger.debts(gate.now)


def _describe_rfc(rfc: RfcStatus) -> Iterator[str]:
    yield f"{rfc.number:04}  {rfc.state:<9} {rfc.title or rfc.error}"
    if rfc.expires and rfc.state in ("draft", "pending", "declined", "approved"):
        missing = [role + " (its signature is void)" * (role in rfc.void) for role in rfc.missing]
        rows = {
            "branch": rfc.branch,
            "seat": rfc.seat,
            "scope": ", ".join(rfc.scope),
            "settles": ", ".join(commit[:12] for commit in rfc.retro),
            "expires": format_time(rfc.expires),
            "signed": ", ".join(f"{role} ({name})" for role, name in rfc.signed.items()),
            "declined": "; ".join(rfc.declined.values()),
            "missing": ", ".join(missing),
            "warning": " ".join(rfc.warnings),
            "next": f"rfcgate approve {rfc.number} --push" if rfc.waiting and rfc.branch else "",
        }
        yield from (f"      {label:<9} {value}" for label, value in rows.items() if value)


COMMANDS = (status, audit, log, doctor)
