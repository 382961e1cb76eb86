"""What `cw status` and `cw report` both print: the verdict, and what waits for a person."""

from collections import Counter
from collections.abc import Iterator

from wakebus.base.text import printable
from wakebus.cli.colours import coloured
from wakebus.client.needs import LINE_CHARACTERS, Kind, Need
from wakebus.console.health import Verdict
from wakebus.console.needs import tone_of_need
from wakebus.console.status import Status
from wakebus.supervisor.text import age_of

DETAIL_LINES = 4


def heading(title: str, detail: str = "") -> list[str]:
    return ["", coloured(title, "plain", bold=True) + f": {detail}" * bool(detail)]


def verdict_lines(verdict: Verdict) -> list[str]:
    headline = coloured(printable(verdict.headline) + ".", verdict.tone, bold=True)
    others = (coloured(printable(line), "warning") for line in verdict.also)
    return [f"{headline} {printable(verdict.advice)}".strip(), *others]


def _quoted(need: Need, *, with_output: bool) -> Iterator[str]:
    lines = [line for line in printable(need.detail).split("\n") if line.strip()]
    shown = [line[:LINE_CHARACTERS] for line in lines[:DETAIL_LINES]]
    if shown != lines and need.kind == "approval":
        yield "The call is too long to show here. Read it first: cw approvals"
        return
    yield from (f"| {line}" for line in [*shown, *["…"] * (shown != lines)])
    if need.output and with_output:
        yield f"Session {need.session} ended with:"
        yield from (f"| {line}" for line in need.output.split("\n"))


def need_lines(
    needs: list[Need], counts: Counter[Kind], most_of_a_kind: int | None, *, briefly: bool = False
) -> Iterator[str]:
    """Each kind has its own limit, so that many failures cannot hide one question."""
    if not counts:
        return
    yield from heading("Needs you", f"{counts.total():,}")
    shown: Counter[Kind] = Counter()
    quoted_sessions = set()
    for need in needs:
        if shown[need.kind] == most_of_a_kind:
            continue
        shown[need.kind] += 1
        age = f"  ({age_of(need.since)} ago)" if need.since else ""
        yield f"  {coloured(need.kind, tone_of_need(need.kind))}: {printable(need.text)}{age}"
        with_output = need.session not in quoted_sessions
        quoted_sessions.add(need.session)
        if not briefly or need.kind == "approval":
            yield from (f"    {line}" for line in _quoted(need, with_output=with_output))
        elif need.output:
            yield f"    | {need.output.splitlines()[-1]}"
        actions = filter(None, [need.action, *need.other_actions, need.url])
        yield f"    -> {'   '.join(' '.join(printable(it).split()) for it in actions)}"
    if left_out := counts.total() - shown.total():
        yield f"  and {left_out:,} more: cw status --all"


def unmerged_lines(status: Status, rows: int | None) -> Iterator[str]:
    if work := status.unfinished_work:
        yield from heading("Unmerged work")
        yield from (f"  {it.seat}: {printable(it.describe())}" for it in work[:rows])
        if left_out := len(work) - len(work[:rows]):
            yield f"  and {left_out:,} more: cw status --all"
