"""Gathers everything that a signer should read before deciding on an RFC."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from rfcgate.authoring.catalogue import Catalogue, Copy, is_closed
from rfcgate.documents import layout, mistakes, patterns, yaml_text
from rfcgate.documents.policy import Policy, parse_policy, render_policy
from rfcgate.documents.rfc import Rfc, parse_rfc
from rfcgate.errors import BadInput, GateError
from rfcgate.rules import gaps
from rfcgate.rules.checkout import signing_policy
from rfcgate.rules.debt import Override
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger_cache import cached_ledger
from rfcgate.rules.overrides import changes_named_by


class Draft(NamedTuple):
    """An RFC as it was read once, so that the text shown is the text signed."""

    copy: Copy
    data: bytes
    rfc: Rfc
    policy: Policy

    @property
    def text(self) -> str:
        return yaml_text.decode(self.rfc.path, self.data)


class Review(NamedTuple):
    """What approving a draft would do."""

    proposed_policy: bytes | None
    policy_diff: str
    settles: list[Override]
    warnings: list[str]


def read_draft(gate: Gate, catalogue: Catalogue, copy: Copy) -> Draft:
    ledger = catalogue.ledger_for(copy)
    if is_closed(copy, ledger):
        raise GateError(
            f"RFC {copy.number} is closed, and stays closed. Write another: rfcgate new"
        )
    data = copy.store.read(copy.path) or b""
    return Draft(copy, data, parse_rfc(copy.path, data), signing_policy(gate, ledger))


def review(gate: Gate, catalogue: Catalogue, draft: Draft) -> Review:
    """Raises if the RFC does not mean what it seems to."""
    path = draft.rfc.path
    mistakes.refuse(mistakes.in_rfc(path, draft.data))
    proposal = _proposal(draft)
    proposed = parse_policy(proposal) if proposal else draft.policy
    warnings = [*_protection_warnings(gate, draft, proposed)]
    if unread := mistakes.unread_fields(path, draft.data):
        warnings.append(f"The gate ignores these fields: {', '.join(unread)}.")
    if catalogue.rivals(path):
        warnings.append(catalogue.describe_clash(path))
    return Review(proposal, _diff(draft.policy, proposed), _settles(gate, draft), warnings)


def _proposal(draft: Draft) -> bytes | None:
    """The text of the policy that the RFC pins. Nobody should sign one that they cannot read."""
    rfc, store = draft.rfc, draft.copy.store
    if rfc.policy is None:
        return None
    written = store.read(layout.POLICY) or b""
    # An edited policy file comes first: whoever edited it again expects that edit to count.
    if parse_policy(written).digest == rfc.policy.old:
        written = store.read(layout.proposal_path(rfc.number)) or written
    if (rfc.policy.old, rfc.policy.new) != (draft.policy.digest, parse_policy(written).digest):
        raise GateError(
            f"RFC {rfc.number} pins a change of policy that is not the one beside it, or that "
            "starts from a policy no longer in force.\n"
            f'Its author edits {layout.POLICY} and pins it afresh: rfcgate new "Title" --policy'
        )
    mistakes.refuse(mistakes.in_policy(written))
    return written


def _diff(in_force: Policy, proposed: Policy) -> str:
    old, new = (
        render_policy(p.project, p.protect, p.roles, p.always_sign_hotfixes).splitlines(True)
        for p in (in_force, proposed)
    )
    return "".join(difflib.unified_diff(old, new, "in force", "proposed"))


def _protection_warnings(gate: Gate, draft: Draft, proposed: Policy) -> Iterator[str]:
    repository, policy, branch = gate.repository, draft.policy, draft.copy.branch
    tip = branch.commit if branch else None
    files = repository.files(tip)
    if draft.rfc.policy:
        if lost := [
            file for file in files if policy.protects(file) and not proposed.protects(file)
        ]:
            yield f"The new policy stops protecting: {gaps.some(lost)}."
        yield from gaps.idle_patterns(proposed, files)
    head = repository.commit_id("HEAD")
    if draft.rfc.scope and (base := repository.merge_base(head, tip) if head and tip else head):
        yield from gaps.moves_out(repository, proposed, base, tip)
    protected = [file for file in files if proposed.protects(file)]
    idle = patterns.unmatched(draft.rfc.scope, protected)
    for pattern in (p for p in idle if not proposed.protects(p.lstrip("/"))):
        yield f"No protected file matches {pattern}. Files moved there would leave protection."


def _settles(gate: Gate, draft: Draft) -> list[Override]:
    """Change ids cannot be read by eye, so each must be traced to a commit that can be shown."""
    rfc, repository, branch = draft.rfc, gate.repository, draft.copy.branch
    if not (rfc.retro or rfc.retro_changes):
        return []
    tips = [branch.commit if branch else "HEAD", *rfc.retro]
    found: dict[str, Override] = {}
    for tip in filter(None, map(repository.commit_id, tips)):
        ledger = cached_ledger(gate, tip)
        changes = changes_named_by(repository, ledger, rfc)
        found = {o.change: o for o in ledger.overrides if o.change in changes} | found
    if set(rfc.retro_changes) - found.keys():
        raise BadInput(
            f"{rfc.path}: `retro_changes` names a change that no commit here makes. Fetch it, or "
            "write the RFC again: rfcgate new TITLE --retro COMMIT"
        )
    return list(found.values())
