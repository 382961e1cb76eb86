"""Subcommands with which a signer approves or declines an RFC."""

import sys
from pathlib import Path

import click

from rfcgate.cli.terminal import (
    RfcName,
    agent_option,
    example,
    key_option,
    open_gate,
    rfc_argument,
    say,
)
lazy from rfcgate.authoring import decisions, delivery
lazy from rfcgate.authoring.catalogue import Catalogue
lazy from rfcgate.authoring.decisions import Decision, Outcome, record
lazy from rfcgate.authoring.delivery import PushRejected
lazy from rfcgate.authoring.review import Draft, Review, read_draft, review
lazy from rfcgate.documents import keys, layout
lazy from rfcgate.documents.keys import OwnKey
lazy from rfcgate.rules.debt import format_time, moment
lazy from rfcgate.rules.gaps import some
lazy from rfcgate.rules.gate import Gate

_push_option = click.option(
    "--push", is_flag=True, help="Fetch, commit the decision to the RFC's branch, and push it."
)
_branch_option = click.option(
    "--branch", help="The RFC's branch. Default: that of its latest text."
)


@click.command(
    epilog=example("rfcgate approve 7 --push", "rfcgate approve 7 --key ~/.ssh/approvals")
)
@rfc_argument
@_push_option
@_branch_option
@key_option
@agent_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation on a terminal.")
def approve(
    rfc: RfcName, push: bool, branch: str | None, key: Path | None, agent: bool, yes: bool
) -> None:
    """Show an RFC and sign it for your role."""
    gate = open_gate()
    catalogue, draft = _find(gate, rfc, branch, push)
    own = keys.own_key(draft.policy, key)
    effects = review(gate, catalogue, draft)
    _show(gate, draft, effects, own)
    if sys.stdin.isatty() and not yes:
        click.confirm("Sign it?", abort=True)
    decision = decisions.approval(draft, own, effects.proposed_policy, agent=agent)
    outcome = _record(gate, draft, decision, push)
    missing = " and ".join(outcome.missing)
    standing = f"It still needs {missing}." if missing else "It is approved."
    if outcome.committed_to:
        say([f"Signed, and committed to {outcome.committed_to}. {standing}"])
        say(["That commit also changes the policy."] if outcome.changed_policy else [])
    else:
        cite = f' && git commit -m "Change the policy" -m "RFC: {rfc.number}"'
        path = layout.signature_path(rfc.number, own.role)
        say([f"Wrote {path}. {standing} Next: git add rfcs{cite * outcome.changed_policy}"])


@click.command(epilog=example('rfcgate decline 7 "It needs a way to roll back" --push'))
@rfc_argument
@click.argument("reason", nargs=-1, required=True)
@_push_option
@_branch_option
@key_option
@agent_option
def decline(
    rfc: RfcName,
    reason: tuple[str, ...],
    push: bool,
    branch: str | None,
    key: Path | None,
    agent: bool,
) -> None:
    """Turn an RFC down, with a reason that its author will see."""
    gate = open_gate()
    _, draft = _find(gate, rfc, branch, push)
    own = keys.own_key(draft.policy, key)
    outcome = _record(
        gate, draft, decisions.decline(draft, own, " ".join(reason), agent=agent), push
    )
    where = (
        f"Committed to {outcome.committed_to}." if outcome.committed_to else "Next: git add rfcs"
    )
    say([f"Declined RFC {rfc.number}, {draft.rfc.title}, as {own.role}. {where}"])


def _find(gate: Gate, rfc: RfcName, branch: str | None, push: bool) -> tuple[Catalogue, Draft]:
    gate.require_person("sign")
    if push and (complaint := delivery.fetch(gate.repository)):
        say(f"Note: git fetch failed: {complaint}".splitlines(), err=True)
    catalogue = Catalogue(gate)
    return catalogue, read_draft(gate, catalogue, catalogue.to_sign(*rfc, branch, push=push))


def _record(gate: Gate, draft: Draft, decision: Decision, push: bool) -> Outcome:
    try:
        return record(gate, draft, decision, push=push)
    except PushRejected:
        # The other signer may have pushed while this one was reading.
        name = RfcName(draft.rfc.number, Path(draft.rfc.path).name)
        _, latest = _find(gate, name, str(draft.copy.branch), push)
        if latest.copy.branch == draft.copy.branch or latest[1:] != draft[1:]:
            raise
        return record(gate, latest, decision, push=push)


def _show(gate: Gate, draft: Draft, effects: Review, own: OwnKey) -> None:
    rfc = draft.rfc
    expired = " (already past)" if gate.now >= rfc.expires else ""
    allows = " (to edit, delete, or move out of protection)"
    rows = [
        ("project", draft.policy.project),
        ("branch", str(draft.copy.branch or "")),
        ("scope", ", ".join(rfc.scope) + allows if rfc.scope else "no paths"),
        *(("settles", f"{o.commit[:12]} {o.subject} ({some(o.files)})") for o in effects.settles),
        ("settles", "" if effects.settles else ", ".join(rfc.retro)),
        ("policy", "changes as shown above" if rfc.policy else ""),
        ("expires", format_time(moment(rfc.expires)) + expired),
        ("digest", rfc.digest),
    ]
    say((draft.text + "\n" + effects.policy_diff).split("\n"))
    say([f"Signing RFC {rfc.number}, {rfc.title}, as {own.role} ({own.signer.name})"])
    say(f"  {label:<8} {value}" for label, value in rows if value)
    say(f"Note: {warning}" for warning in effects.warnings)


COMMANDS = (approve, decline)
