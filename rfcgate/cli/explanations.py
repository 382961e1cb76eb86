"""Puts verdicts and debt into words."""

import shlex
from collections.abc import Iterable, Iterator

from rfcgate.documents import layout, patterns
from rfcgate.documents.message import REASON_PLACEHOLDER
from rfcgate.rules.debt import Debt, format_time
from rfcgate.rules.verdict import Problem, UnsignedHotfix, Verdict, commit_command

NOT_ARMED = "The gate is not armed, so protected changes pass unchecked. See: rfcgate doctor"
_FILES_SHOWN = 20


def explain(verdict: Verdict, seat: str | None) -> Iterator[str]:
    """What the committer needs to hear. Nothing, if no protected path is touched."""
    what = f"{verdict.commit[:12]} {verdict.subject}" if verdict.commit else "this commit"
    if verdict.outcome == "unarmed":
        yield NOT_ARMED
    elif verdict.outcome == "approved":
        yield f"Approved by RFC {', '.join(map(str, verdict.rfcs))}: {what}"
    elif verdict.outcome == "hotfix":
        yield from _hotfix(verdict, what)
    elif verdict.outcome == "refused":
        yield f"Refused: {what}"
        if verdict.protected:
            yield "  Protected, and not covered by an RFC:" if verdict.uncovered else "  Protected:"
            yield from _indent(_some(verdict.uncovered or verdict.protected), 4)
        yield from _indent(describe_problems(verdict.problems))
        yield from _indent(_how_to_get_approval(verdict, seat))
        yield from _indent([] if seat or verdict.commit else _in_an_outage(verdict))
    yield from (f"Note: {note}" for note in verdict.notes)


def describe_problems(problems: Iterable[Problem]) -> Iterator[str]:
    for problem in problems:
        yield problem.text
        yield from _indent(problem.mend)


def describe_debt(debt: Debt) -> Iterator[str]:
    yield f"{debt.state.capitalize()}: {debt.commit[:12]} {debt.subject} ({debt.kind})"
    rows = {
        "who": debt.who,
        "when": format_time(debt.when),
        "why": debt.why,
        "files": ", ".join(_some(debt.files)),
        "deadline": f"retro-RFC by {format_time(debt.retro_due)}, "
        f"approved by {format_time(debt.approval_due)}",
        "retro-RFC": "none" if debt.retro_rfc is None else f"RFC {debt.retro_rfc}",
        "next": debt.mend,
    }
    yield from (f"  {label:<10} {value}" for label, value in rows.items() if value)


def _hotfix(verdict: Verdict, what: str) -> Iterator[str]:
    assert verdict.debt
    signed = f", signed by {verdict.signer}," if verdict.signer else ""
    yield f"Hotfix: {what}{signed} passes, and is logged ({verdict.hotfix})."
    if verdict.debt.state == "settled":
        yield f"  RFC {verdict.debt.retro_rfc} has settled it."
        return
    yield f"  Deadline: commit a retro-RFC by {format_time(verdict.debt.retro_due)} (24 hours),"
    yield f"  and have it approved by {format_time(verdict.debt.approval_due)} (7 days)."
    yield "  Past either, protected work is refused. Once the hotfix has landed, run:"
    yield f'    rfcgate new "What broke, and the fix" --retro {verdict.commit[:12] or "HEAD"}'


def _how_to_get_approval(verdict: Verdict, seat: str | None) -> Iterator[str]:
    if not verdict.uncovered or _lacks_only_a_signature(verdict):
        return
    others = [path for path in verdict.uncovered if path != layout.POLICY]
    scopes = others if len(others) <= 5 else sorted({p.partition("/")[0] for p in others})
    options = [word for path in scopes for word in ("--scope", patterns.literal(path))]
    if layout.POLICY in verdict.uncovered:
        options.append("--policy")
    yield "Without an RFC that covers it, write one. Only its signers can approve it:"
    yield f'  rfcgate new "Title of the change" {shlex.join(options)}'
    if seat:
        yield "Commit the RFC by itself, and ask a person to approve it."
    if verdict.commit:
        yield "Once it is approved and committed, rebase onto it and cite it in this commit:"
        yield f"  git rebase -i --rebase-merges {verdict.commit[:12]}^   # add `RFC: NUMBER`"
    else:
        yield "Once it is approved, cite it:"
        yield f"  {commit_command(verdict, 'NUMBER')}"


def _in_an_outage(verdict: Verdict) -> Iterator[str]:
    if _lacks_only_a_signature(verdict):
        yield "In an outage, an enrolled person signs and commits it with:"
        yield f"  rfcgate hotfix {shlex.join([verdict.hotfix or '', *verdict.retry])}"
    elif (
        verdict.uncovered
        and not verdict.hotfix
        and not any(map(layout.is_gate_file, verdict.uncovered))
    ):
        yield f"In an outage only, a person adds `Hotfix: {REASON_PLACEHOLDER}` below the subject."
        yield "It is logged under their name, with a deadline of 24 hours for a retro-RFC."


def _lacks_only_a_signature(verdict: Verdict) -> bool:
    return any(isinstance(problem, UnsignedHotfix) for problem in verdict.problems)


def _some(paths: list[str]) -> list[str]:
    more = len(paths) - _FILES_SHOWN
    return paths if more <= 0 else [*paths[:_FILES_SHOWN], f"and {more} more"]


def _indent(lines: Iterable[str], width: int = 2) -> Iterator[str]:
    return (" " * width + line for line in lines)
