"""Puts verdicts and debt into words."""

import shlex
from collections.abc import Iterable, Iterator

from rfcgate.documents import layout, patterns
from rfcgate.documents.message import REASON_PLACEHOLDER
from rfcgate.rules.debt import Debt, format_time
from rfcgate.rules.verdict import Problem, Verdict, commit_command

NOT_ARMED = "The gate is not armed, so protected changes pass unchecked. See: rfcgate doctor"
_FILES_SHOWN = 20


def explain(verdict: Verdict) -> Iterator[str]:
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
        yield "  Protected, and not covered by an RFC:" if verdict.uncovered else "  Protected:"
        yield from _indent(_some(verdict.uncovered or verdict.protected), 4)
        yield from _indent(describe_problems(verdict.problems))
        yield from _indent(_ways_forward(verdict))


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
    yield f"Hotfix: {what} passes, and is logged ({verdict.hotfix})."
    yield f"  Deadline: commit a retro-RFC by {format_time(verdict.debt.retro_due)} (24 hours),"
    yield f"  and have it approved by {format_time(verdict.debt.approval_due)} (7 days)."
    yield "  Past either, protected work is refused. Once the hotfix has landed, run:"
    yield f'    rfcgate new "What broke, and the fix" --retro {verdict.commit[:12] or "HEAD"}'


def _ways_forward(verdict: Verdict) -> Iterator[str]:
    if not verdict.uncovered:
        return
    others = [path for path in verdict.uncovered if path != layout.POLICY]
    scopes = others if len(others) <= 5 else sorted({p.partition("/")[0] for p in others})
    options = [word for path in scopes for word in ("--scope", patterns.literal(path))]
    if layout.POLICY in verdict.uncovered:
        options.append("--policy")
    yield "Without an RFC that covers it, write one. Only its signers can approve it:"
    yield f'  rfcgate new "Title of the change" {shlex.join(options)}'
    if verdict.commit:
        yield "Once it is approved and committed, rebase onto it and cite it in this commit:"
        yield f"  git rebase -i --rebase-merges {verdict.commit[:12]}^   # add `RFC: NUMBER`"
    else:
        yield "Once it is approved, cite it:"
        yield f"  {commit_command(verdict, 'NUMBER')}"
    if not any(map(layout.is_gate_file, verdict.uncovered)) and not verdict.hotfix:
        yield f"In an outage only, the line `Hotfix: {REASON_PLACEHOLDER}` lets a commit through."
        yield "It is logged under your name, with a deadline of 24 hours for a retro-RFC."


def _some(paths: list[str]) -> list[str]:
    more = len(paths) - _FILES_SHOWN
    return paths if more <= 0 else [*paths[:_FILES_SHOWN], f"and {more} more"]


def _indent(lines: Iterable[str], width: int = 2) -> Iterator[str]:
    return (" " * width + line for line in lines)
