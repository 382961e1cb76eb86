"""What needs a person, as far as the database knows. wakebus/console/needs.py adds the rest."""

from collections import Counter
from datetime import datetime
from typing import Literal, NamedTuple

from wakebus.base.redaction import redact
from wakebus.base.text import unmistakable
from wakebus.client.approvals import Approval, describe_input
from wakebus.client.bus import Bus
from wakebus.client.spending import BudgetStatus

# In the order of the list: what is broken, then what holds work up, then what can wait.
Kind = Literal[
    "incident",
    "parked",
    "failure",
    "crash",
    "approval",
    "question",
    "budget",
    "held",
    "debt",
    "signature",
]

LINE_CHARACTERS = 200


class Need(NamedTuple):
    kind: Kind
    text: str  # one line
    action: str  # the command that deals with it
    other_actions: tuple[str, ...] = ()
    detail: str = ""  # what the line leaves out. It may be long
    output: str = ""  # the last lines of the session that failed
    id: int | None = None  # of the approval, the RFC or the request
    seat: str | None = None  # who was asked, who asks for approval, or whose trouble it is
    session: int | None = None
    since: datetime | None = None
    url: str | None = None  # of an incident's issue


class NeedRow(NamedTuple):
    kind: Kind
    total: int
    id: int | None
    sender: str | None
    seat: str
    since: datetime | None
    asked: str | None
    cause: str | None
    session: int | None


def one_line(text: str, width: int = LINE_CHARACTERS) -> str:
    """Without secrets. They go first, or the cut could leave half of one."""
    line = " ".join(redact(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def as_human(seat: str) -> str:
    return "cw" if seat == "operator" else f"cw --as {seat}"


def read_needs(
    bus: Bus, budgets: list[BudgetStatus], most: int | None
) -> tuple[list[Need], Counter[Kind]]:
    """Up to `most` of each kind, and how many there are of each."""
    rows = [NeedRow(*row) for row in bus.caller.call("list_needs", most)]
    approvals = [of_approval(it) for it in bus.approvals.pending()]
    # The bus's first, since it holds back every seat.
    exhausted = [
        _of_budget(it)
        for it in sorted(budgets, key=lambda it: bool(it.seat or it.request))
        if it.exhausted
    ]
    counts: Counter[Kind] = Counter({row.kind: row.total for row in rows})
    counts.update(need.kind for need in (*approvals, *exhausted))
    return [*map(of_row, rows), *approvals[:most], *exhausted[:most]], counts


def dismiss(bus: Bus, request: int | None = None, *, seat: str | None = None) -> int:
    """A failed request, or else a seat's failures and crash, or else all. Returns how many."""
    return int(bus.caller.value("dismiss", request, seat))


def of_row(row: NeedRow, width: int = LINE_CHARACTERS) -> Need:
    need = Need(row.kind, "", "", id=row.id, seat=row.seat, session=row.session, since=row.since)
    asked = f": {one_line(row.asked, width)}" if row.asked else "."
    logs = (f"cw logs {row.seat} --session {row.session}",) * bool(row.session)
    match row.kind:
        case "question":
            whom = "you" if row.seat == "operator" else row.seat
            is_whole = not ("\n" in (row.asked or "").strip() or asked.endswith("…"))
            return need._replace(
                text=f"{row.sender} asks {whom}{asked}",
                action=f"{as_human(row.seat)} reply {row.id} TEXT",
                other_actions=(f"cw show {row.id}",) * (not is_whole),
                detail="" if is_whole else redact(row.asked or ""),
            )
        case "held":
            return need._replace(
                text=f"Request {row.id} from {row.sender} to {row.seat} may be a loop{asked}",
                action=f"cw release {row.id}",
                other_actions=(f"cw cancel {row.id}", f"cw show {row.id}"),
            )
        case "failure":
            cause, _, last_words = redact(row.cause or "").partition("\n")
            return need._replace(
                text=one_line(cause, width) or f"Request {row.id} to {row.seat} failed.",
                action=f"cw dismiss {row.id}",
                other_actions=(f"cw show {row.id}", *logs),
                detail=f"{row.sender} asked {row.seat}{asked}\n{last_words}".strip(),
            )
        case "crash":
            return need._replace(
                text=f"{row.seat} crashed: it {row.cause}.",
                action=f"cw dismiss --seat {row.seat}",
                other_actions=logs,
            )
        case _:
            return need._replace(
                text=f"{row.seat} is parked: {one_line(row.cause or '').rstrip('.')}.",
                action=f"cw resume {row.seat}",
                other_actions=logs,
            )


def of_approval(it: Approval) -> Need:
    """The call is shown whole or not at all, and with its secrets: a gap could disguise it."""
    lines = describe_input(it.input)
    task = f", for request {', '.join(map(str, it.requests))}" * bool(it.requests)
    text = f"{it.seat} asks to use {unmistakable(it.tool)}{task}"
    fits = len(lines) == 1 and len(lines[0]) <= LINE_CHARACTERS
    return Need(
        "approval",
        f"{text}, with {lines[0]}" if fits else f"{text}.",
        f"cw approve {it.id}",
        (f"cw deny {it.id} REASON", "cw approvals"),
        detail="" if fits else "\n".join(lines),
        id=it.id,
        seat=it.seat,
        since=it.asked_at,
    )


def _of_budget(it: BudgetStatus) -> Need:
    until = f" until {it.until.astimezone():%a %H:%M %Z}" if it.until else ""
    return Need(
        "budget",
        f"Work is deferred{until}, because {it.description} is used up.",
        it.command_to_add,
        (f"cw cancel {it.request}",) * bool(it.request),
        id=it.request,
        seat=it.seat,
    )
