"""Judges a recorded history against the guarantees in docs/guarantees.md."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

WAKING = {"request", "decision", "answer", "failure", "reminder", "timer", "board"}


@dataclass
class History:
    journal: list[dict]  # what senders, agents and workers were told had succeeded
    mail: dict[int, dict]  # the table, once the bus has come to rest
    sessions: list[dict]
    agents: set[str]
    jobs_left: set[int]
    model_calls: dict[str, list[float]]  # when each budgeted seat called its model, by the model
    budget: tuple[int, float]  # the calls that each of them may make, and in how many seconds

    def entries(self, key):
        return (entry for entry in self.journal if key in entry)


def _mail_is_kept(history):
    for entry in history.entries("sent"):
        mail = history.mail.get(entry["sent"])
        if not mail or mail["body"] != entry["body"]:
            yield f"accepted mail {entry['sent']} is lost"
    bodies = Counter(mail["body"] for mail in history.mail.values() if mail["kind"] == "request")
    yield from (f"{body!r} was doubled" for body, count in bodies.items() if count > 1)


def _requests_end_with_their_notices(history):
    notices = Counter((m["reply_to"], m["kind"], m["recipient"]) for m in history.mail.values())
    for number, mail in history.mail.items():
        if mail["kind"] != "request":
            continue
        ending = {"answered": "answer", "failed": "failure"}.get(mail["outcome"])
        if mail["outcome"] is None:
            yield f"request {number} never ended"
        elif ending and not notices[number, ending, mail["sender"]]:
            yield f"request {number} {mail['outcome']} and its sender was not told"
        if (acks := notices[number, "ack", mail["sender"]]) != 1:
            yield f"request {number} has {acks} acks"
        if notices[number, "reminder", mail["recipient"]] > 1:
            yield f"request {number} has more than one reminder"


def _no_wake_is_skipped(history):
    for number, mail in history.mail.items():
        is_waking = mail["kind"] in WAKING and not mail["quiet"]
        if is_waking and mail["unread"] and mail["recipient"] in history.agents:
            yield f"nobody woke for {number}"


def _one_session_acts_for_a_seat(history):
    leases = defaultdict(list)
    for session in sorted(history.sessions, key=lambda session: session["id"]):
        leases[session["seat"]].append(session)
    for older, newer in (pair for sessions in leases.values() for pair in pairwise(sessions)):
        if older["ended_at"] is None or older["ended_at"] > newer["started_at"]:
            yield f"sessions {older['id']} and {newer['id']} held one lease together"

    # By the actors' own clock: none may begin a call that succeeds after a successor's has.
    spans = defaultdict(dict)
    for entry in history.entries("session"):
        first_end, last_begin = spans[entry["seat"]].get(entry["session"], (entry["ended"], 0))
        spans[entry["seat"]][entry["session"]] = first_end, max(last_begin, entry["began"])
    for sessions in spans.values():
        successors_first_end = float("inf")
        for session, (first_end, last_begin) in sorted(sessions.items(), reverse=True):
            if last_begin > successors_first_end:
                yield f"session {session} acted after it was replaced"
            successors_first_end = min(successors_first_end, first_end)


def _a_session_is_only_its_seat(history):
    for entry in history.entries("session"):
        if (mail := history.mail.get(entry.get("sent"))) and mail["sender"] != entry["seat"]:
            yield f"{entry['seat']} sent {entry['sent']} as {mail['sender']}"
        for number in entry.get("read", ()):
            if history.mail.get(number, {}).get("recipient") != entry["seat"]:
                yield f"{entry['seat']} read {number}, which is not its own"


def _each_job_is_completed_once(history):
    handled = {entry["handled"] for entry in history.entries("handled")}
    for entry in history.entries("enqueued"):
        if entry["enqueued"] not in handled or entry["enqueued"] in history.jobs_left:
            yield f"job {entry['enqueued']} was never done"
    completed = Counter(job for entry in history.entries("completed") for job in entry["completed"])
    yield from (f"job {job} was completed twice" for job, count in completed.items() if count > 1)


def _no_budget_is_overshot(history):
    allowed, window = history.budget
    for seat, calls in history.model_calls.items():
        sessions = [session for session in history.sessions if session["seat"] == seat]
        for place, end in enumerate(calls):
            made = place + 1 - bisect_right(calls, end - window)
            if made > allowed:
                running = sum(
                    it["started_at"] <= end and (it["ended_at"] or end) > end - window
                    for it in sessions
                )
                if made > allowed + running:
                    yield f"{seat} made {made} model calls in one window, in {running} sessions"


def violations(history):
    return [
        *_mail_is_kept(history),
        *_requests_end_with_their_notices(history),
        *_no_wake_is_skipped(history),
        *_one_session_acts_for_a_seat(history),
        *_a_session_is_only_its_seat(history),
        *_each_job_is_completed_once(history),
        *_no_budget_is_overshot(history),
    ]
