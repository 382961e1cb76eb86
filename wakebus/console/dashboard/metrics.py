"""The snapshot as Prometheus metrics. They hold names and numbers, and never mail."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from wakebus.client.spending import BudgetStatus
from wakebus.console.dashboard.snapshot import Runs, Snapshot
from wakebus.console.health import why_unhealthy
from wakebus.console.needs import KINDS
from wakebus.console.status import Status
from wakebus.supervisor.overview import Overview


def _gauge(name: str, help: str, value: float) -> Metric:
    return GaugeMetricFamily(f"wakebus_{name}", help, value)


def _labelled(
    name: str, help: str, labels: str, samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"wakebus_{name}", help, labels=labels.split())
    for values, value in samples:
        family.add_metric(values, value)
    return family


def _of_the_bus(status: Status) -> Iterator[Metric]:
    yield _labelled(
        "listener_up",
        "Whether the host's listener is running.",
        "host",
        (([host.host], host.state == "listening") for host in status.hosts),
    )
    yield _labelled(
        "seats",
        "Seats in each state.",
        "state",
        (([state], count) for state, count in status.seat_counts().items()),
    )
    yield _labelled(
        "seat_tokens_total",
        "Tokens that the seat's engine has reported.",
        "seat direction",
        (
            ([seat.name, direction], count)
            for seat in status.seats
            if seat.input_tokens or seat.output_tokens
            for direction, count in (("input", seat.input_tokens), ("output", seat.output_tokens))
        ),
    )
    yield _labelled(
        "needs_you",
        "Items on the list of what needs a person.",
        "kind",
        (([kind], status.need_counts[kind]) for kind in KINDS),
    )
    yield _gauge("open_requests", "Requests and decisions that are open.", status.open_requests)
    yield _gauge("held_requests", "Open requests that the nesting cap holds.", status.held_requests)
    yield _gauge(
        "oldest_request_age_seconds", "Of the oldest open request.", status.oldest_request_age
    )
    yield _labelled(
        "jobs",
        "Jobs on the queue in each state.",
        "queue state",
        (
            ([queue.name, state], getattr(queue, state))
            for queue in status.queues
            for state in ("ready", "running", "retrying", "failed")
        ),
    )
    yield _labelled(
        "workers",
        "Workers on the queue.",
        "queue",
        (([queue.name], queue.workers) for queue in status.queues),
    )


def _of_spending(status: Status) -> Iterator[Metric]:
    yield _labelled(
        "spend_usd_total",
        "Dollars spent, at list prices.",
        "seat model",
        (([it.seat, it.model], float(it.usd)) for it in status.usage),
    )
    yield _labelled(
        "model_tokens_total",
        "Tokens used. Input includes cached tokens.",
        "seat model direction",
        (
            ([it.seat, it.model, direction], count)
            for it in status.usage
            for direction, count in (("input", it.input_tokens), ("output", it.output_tokens))
        ),
    )
    yield _labelled(
        "model_calls_total",
        "Model calls on record.",
        "seat model",
        (([it.seat, it.model], it.calls) for it in status.usage),
    )
    yield _labelled(
        "seat_unmetered",
        "1 for a seat whose engine reports no usage, so that its spend is unknown.",
        "seat",
        (([seat.name], 1) for seat in status.seats if seat.usd is None),
    )
    for name, help, value in (
        ("budget_spent", "What counts against the budget now.", attrgetter("spent")),
        ("budget_limit", "The budget, with what has been added to it.", attrgetter("limit")),
        ("budget_exhausted", "Whether the budget is deferring work.", attrgetter("exhausted")),
    ):
        samples = ((_budget_labels(it), float(value(it))) for it in status.budgets)
        yield _labelled(name, help, "seat request unit window_seconds amount", samples)


def _budget_labels(budget: BudgetStatus) -> list[str]:
    """The declared amount tells apart two hosts' budgets for the same window."""
    window, amount = "", ""
    if budget.window:
        window = f"{budget.window:.15g}"
        amount = f"{(budget.limit - budget.added).normalize():f}"
    return [budget.seat or "", str(budget.request or ""), budget.unit, window, amount]


def _of_the_canaries(runs: Runs) -> Iterator[Metric]:
    last = {
        (name, host or ""): judged[-1]
        for (name, host), history in runs.items()
        if (judged := [run for run in history if run.status != "skipped"])
    }
    yield _labelled(
        "canary_ok",
        "Whether the canary's last run passed.",
        "canary host",
        ((key, run.status == "ok") for key, run in last.items()),
    )
    yield _labelled(
        "canary_age_seconds",
        "Time since the canary's last run.",
        "canary host",
        ((key, run.age) for key, run in last.items()),
    )
    yield _labelled(
        "canary_latency_seconds",
        "What the canary's last run took, if it passed.",
        "canary host",
        ((key, run.latency_ms / 1000) for key, run in last.items() if run.latency_ms is not None),
    )


def _of_the_supervisor(view: Overview) -> Iterator[Metric]:
    yield _gauge("open_incidents", "Incidents that are open.", len(view.incidents))
    yield _gauge("alerting_broken", "Whether alerts fail to get out.", bool(view.cannot_alert))
    states = [debt.state for debt in view.debt]
    yield _labelled(
        "hotfix_debt",
        "Changes that are owed a retro-RFC.",
        "state",
        (([state], states.count(state)) for state in ("open", "drafted", "overdue")),
    )


class Metrics(Collector):
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        status = self.snapshot.status
        yield _gauge("healthy", "Whether the canaries passed recently.", not why_unhealthy(status))
        yield _gauge("database_up", "Whether the database answers.", not status.database_error)
        # What cannot be known is left out, since a zero would read as good news.
        if not status.database_error:
            yield from _of_the_bus(status)
            yield from _of_spending(status)
            yield from _of_the_canaries(self.snapshot.runs)
        if status.supervisor:
            yield from _of_the_supervisor(status.supervisor)
