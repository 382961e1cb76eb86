"""What an alert channel is. Most are a MessageChannel, and need only `is_set_up` and `send`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import timedelta

from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import OPERATOR, SENDING, Problem, Result
from wakebus.supervisor.state import Incident, State
from wakebus.supervisor.text import moment


class Channel(ABC):
    name: str
    # The check that delivers to it, and that fails when it cannot.
    check = OPERATOR
    every = timedelta(minutes=1)

    @abstractmethod
    def is_set_up(self, context: Context) -> bool: ...

    @abstractmethod
    def has_news(self, context: Context, state: State) -> bool:
        """Whether it should deliver now, and not wait for its clock."""

    @abstractmethod
    def deliver(self, context: Context) -> Result:
        """Brings the channel up to date. The caller holds the lock of its check."""

    @abstractmethod
    def send_test(self, context: Context, headline: str, text: str) -> str:
        """Returns what was done, for `cw alert` to print."""


class Postponed(WakebusError):
    """The channel cannot be used during an outage that has its own incident."""


class MessageChannel(Channel):
    """Sends one message when an incident opens, and one when it closes."""

    # What a person should do when sending fails.
    fix: str

    @abstractmethod
    def send(self, context: Context, text: str) -> str:
        """Returns what was done. If it raises a WakebusError, the message is tried again."""

    def wants(self, incident: Incident) -> bool:
        # A channel that fails would otherwise be sent the news of its own failure.
        return incident.problem.key != self.check

    def has_news(self, context: Context, state: State) -> bool:
        return any(incident.is_news_to(self.name) for incident in state.incidents)

    def batches(self, context: Context) -> list[list[Incident]]:
        """The incidents that it has not been told of. Each batch is one message."""
        return [[it] for it in context.store.read().incidents if it.is_news_to(self.name)]

    def word(self, context: Context, incidents: list[Incident]) -> str:
        return "\n\n".join(message(context.config.name, incident) for incident in incidents)

    def deliver(self, context: Context) -> Result:
        failure = None
        for batch in self.batches(context):
            try:
                if wanted := list(filter(self.wants, batch)):
                    self.send(context, self.word(context, wanted))
            except Postponed:
                break
            except WakebusError as error:
                failure = str(error)
            else:
                self._mark_delivered(context, batch)
        if failure is None:
            return Result("ok", self.name)
        title = "Alerts do not reach the operator"
        problem = Problem(self.check, title, failure, self.fix, hidden_by=(SENDING,))
        return Result("failing", failure, (problem,))

    def send_test(self, context: Context, headline: str, text: str) -> str:
        return self.send(context, f"{headline}\n{text}")

    def _mark_delivered(self, context: Context, batch: list[Incident]) -> None:
        changes = {incident.id: incident.changes for incident in batch}
        with context.store.edit() as state:
            for incident in state.incidents:
                if incident.id in changes:
                    incident.delivered[self.name] = changes[incident.id]


def message(
    bus: str,
    incident: Incident,
    secrets: Mapping[str, str] = os.environ,
    longest_detail: int | None = None,
) -> str:
    problem, span = incident.problem, incident.spans[-1]
    if span.end:
        lines = [f"Resolved: {problem.title}", f"From {moment(span.start)} to {moment(span.end)}."]
    else:
        again = "Again: " if incident.changes > 1 else ""
        detail = redact(problem.detail, secrets)
        shortened = detail[:longest_detail]
        lines = [again + problem.title, shortened + "…" * (shortened != detail), problem.fix]
    lines.append(incident.issue_url or "")
    return f"[{bus}] " + "\n".join(redact(line, secrets) for line in lines if line)
