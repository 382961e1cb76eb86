"""Alerts as pages, through the operator's `notify`.

The supervisor sends them itself, since the listener may be the thing that is broken.
"""

from wakebus.config.notify import url_variables
from wakebus.host.environment import bus_environment, seat_environment
from wakebus.sessions.pages.delivery import dashboard_link, deliver, secrets_to_hide
from wakebus.supervisor.alerts.channel import MessageChannel, message
from wakebus.supervisor.context import Context
from wakebus.supervisor.state import Incident

# The checks of one round end at about the same time, and what they find is one page.
GATHER_SECONDS = 1
MOST_IN_FULL = 5
DETAIL_CHARACTERS = 400


class Pages(MessageChannel):
    name = "notify"
    fix = "Fix seats.operator.notify, run `cw up`, and try it with: cw alert"

    def is_set_up(self, context: Context) -> bool:
        operator = context.config.seats.get("operator")
        return bool(operator and operator.notify)

    def batches(self, context: Context) -> list[list[Incident]]:
        if self.has_news(context, context.store.read()):
            context.stopping.wait(GATHER_SECONDS)
        news = [incident for batch in super().batches(context) for incident in batch]
        return [sorted(news, key=lambda incident: not incident.is_open)] if news else []

    def word(self, context: Context, incidents: list[Incident]) -> str:
        config = context.config
        secrets = secrets_to_hide(config, bus_environment(context.location.home))
        parts = [
            message(config.name, incident, secrets, DETAIL_CHARACTERS)
            for incident in incidents[:MOST_IN_FULL]
        ]
        if more := incidents[MOST_IN_FULL:]:
            parts.append(f"And {len(more):,} more: cw status")
        return "\n\n".join(filter(None, [*parts, dashboard_link(config)]))

    def send(self, context: Context, text: str) -> str:
        operator, location = context.config.seats["operator"], context.location
        environment = url_variables(operator, bus_environment(location.home))
        environment |= seat_environment(location, operator)
        folder = operator.dir or location.config_path.parent
        return deliver(operator, text, folder, environment, quietly=True)
