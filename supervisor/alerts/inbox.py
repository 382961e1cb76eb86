"""Alerts as mail to the operator. They wait out a database outage."""

from wakebus.base.errors import Unreachable
from wakebus.supervisor.alerts.channel import MessageChannel, Postponed
from wakebus.supervisor.alerts.notify import Pages
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import DATABASE, Result
from wakebus.supervisor.state import Incident


class Inbox(MessageChannel):
    name = "inbox"
    fix = "Run `cw db migrate`, and try it with: cw alert"

    def is_set_up(self, context: Context) -> bool:
        return True

    def wants(self, incident: Incident) -> bool:
        return True  # This is where a person learns that another channel fails.

    def deliver(self, context: Context) -> Result:
        if context.store.read().is_failing(DATABASE):
            return Result("ok", self.name)
        return super().deliver(context)

    def send(self, context: Context, text: str) -> str:
        # Quiet mail keeps a listener from running the notify command a second time.
        quiet = Pages().is_set_up(context)
        try:
            with context.database() as database:
                database.rows("alert_operator", text, quiet)
        except Unreachable as error:
            raise Postponed(str(error)) from error
        return "sent to operator"
