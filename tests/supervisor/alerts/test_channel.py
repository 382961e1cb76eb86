from datetime import timedelta

from wakebus.base.errors import Unreachable
from wakebus.home.location import applied_config
from wakebus.supervisor import alerts, incidents
from wakebus.supervisor.alerts.channel import MessageChannel
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Problem, Result, utc_now


class Pager(MessageChannel):
    name, fix = "pager", "Charge it"

    def __init__(self):
        self.sent, self.is_flat = [], True

    def is_set_up(self, context):
        return True

    def send(self, context, text):
        if self.is_flat:
            raise Unreachable("The pager is flat.")
        self.sent.append(text)
        return "paged"


def test_a_new_channel_needs_only_to_send(team, monkeypatch):
    team.write([])
    monkeypatch.setenv("CW_HOME", team.env["CW_HOME"])
    monkeypatch.setattr(alerts, "CHANNELS", [*alerts.CHANNELS, pager := Pager()])
    context, now = Context(*applied_config(team.config)), utc_now()
    with context.store.edit() as state:
        down = Result.of(Problem("waking:a", "Nobody wakes"))
        incidents.record(state, "sweep", down, started=now, now=now, relapse_within=timedelta(0))

    [check] = alerts.checks(context)
    assert [problem.fix for problem in check.run().problems] == ["Charge it"]
    pager.is_flat = False
    assert check.run().status == check.run().status == "ok"
    assert pager.sent == ["[test] Nobody wakes"]
    assert [mail.body for mail in team.bus.inbox()] == pager.sent
    assert ("pager", True, "paged") in alerts.send_test_alert(context)
